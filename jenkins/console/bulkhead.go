package console

import (
	"context"
	"net/http"
	"time"

	"github.com/settle/settle/statemachine/bulkhead"
)

// Bulkhead keeps a Jenkins that hangs from holding more than one of a controller's workers. Give the same one to all
// clients, in [Config]. It tells one Jenkins from another by URL, and is safe for concurrent use.
//
// A request is overdue after a second, or ten if it is a POST, or twice the time that this Jenkins has lately taken.
// Other calls to it then fail at once, with the reason [Busy]. A POST that was sent is never given up early. After a
// request has timed out, this Jenkins gets none of that method for as long again, up to 30 seconds.
type Bulkhead struct{ reads, writes bulkhead.Bulkhead }

// NewBulkhead returns a Bulkhead that knows no Jenkins yet.
func NewBulkhead() *Bulkhead {
	return &Bulkhead{
		reads:  bulkhead.Bulkhead{Patience: time.Second},
		writes: bulkhead.Bulkhead{Patience: 10 * time.Second},
	}
}

// guard calls exchange, unless the Jenkins at the URL seems to hang. A nil Bulkhead always calls it.
func (b *Bulkhead) guard(ctx context.Context, url, method string, exchange func(context.Context) error) error {
	switch {
	case b == nil:
		return exchange(ctx)
	case method == http.MethodGet:
		return b.reads.Read(ctx, url, exchange)
	}
	return b.writes.Write(ctx, url, exchange)
}
