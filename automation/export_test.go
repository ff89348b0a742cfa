package automation

// The tests decode a job's variables into these.
type (
	Variables   = variables
	Violation   = violation
	Detail      = detail
	HistoryItem = historyItem
)

func (c Context) Variables() Variables { return c.variables }

func (v Variables) Context() Context { return Context{v} }
