package requeue_test

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/settle/settle/requeue"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func Example() {
	failures, lastFailure := 3, now.Add(-10*time.Second)
	retry := requeue.Backoff{Base: 10 * time.Second, Max: time.Hour}.Next(failures, lastFailure)

	result := requeue.Earliest(requeue.At(retry, "retry"), requeue.After(now, time.Hour, "drift check"))
	fmt.Println(result, result.Delay(now))
	fmt.Println("an hour late:", result.Delay(now.Add(time.Hour)))
	// Output:
	// 2030-01-01T00:00:30Z (retry) 30s
	// an hour late: 1ms
}

func TestDelay(t *testing.T) {
	for name, c := range map[string]struct {
		result requeue.Result
		want   time.Duration
	}{
		"no timer":             {requeue.Result{}, 0},
		"ahead":                {requeue.After(now, time.Minute, ""), time.Minute},
		"a fraction rounds up": {requeue.After(now, 1100*time.Millisecond, ""), 2 * time.Second},
		"due":                  {requeue.After(now, 0, ""), time.Millisecond},
		"overdue":              {requeue.After(now, math.MinInt64, ""), time.Millisecond},
		"the zero time":        {requeue.At(time.Time{}, ""), time.Millisecond},
		"far away":             {requeue.At(now.AddDate(50000, 0, 0), ""), math.MaxInt64},
		"earliest of none":     {requeue.Earliest(requeue.Result{}), 0},
		"earliest":             {requeue.Earliest(requeue.After(now, time.Hour, ""), requeue.Result{}, requeue.After(now, time.Second, "")), time.Second},
	} {
		assert.Equal(t, c.want, c.result.Delay(now), name)
		_, err := json.Marshal(c.result)
		assert.NoError(t, err, name)
	}
}

func TestBackoff(t *testing.T) {
	for _, c := range []struct {
		backoff  requeue.Backoff
		failures int
		want     time.Duration
	}{
		{requeue.Backoff{}, -1, 0},
		{requeue.Backoff{}, 0, 0},
		{requeue.Backoff{}, 1, time.Second},
		{requeue.Backoff{}, 4, 8 * time.Second},
		{requeue.Backoff{}, math.MaxInt, 5 * time.Minute},
		{requeue.Backoff{Base: time.Hour}, 2, time.Hour},
		{requeue.Backoff{Base: time.Hour, Max: time.Minute}, 1, time.Minute},
		{requeue.Backoff{Base: time.Hour, Max: math.MaxInt64}, 40, math.MaxInt64},
	} {
		assert.Equal(t, c.want, c.backoff.Delay(c.failures), "%+v", c)
	}
}

func TestJitter(t *testing.T) {
	seen := map[time.Duration]bool{}
	for i := range 200 {
		d := requeue.Jitter(fmt.Sprint(i), 10*time.Second)
		assert.Equal(t, d, requeue.Jitter(fmt.Sprint(i), 10*time.Second))
		assert.True(t, d >= 0 && d < 10*time.Second && d%time.Second == 0, d)
		seen[d] = true
	}
	assert.Len(t, seen, 10)
	assert.Zero(t, requeue.Jitter("a", -time.Hour))
}
