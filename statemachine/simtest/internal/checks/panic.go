package checks

// Panic finds a panic in the operator, even one that controller-runtime recovers from.
var Panic = &Check{Name: "panic", judge: func(c *Case) []Problem {
	if c.Panic == nil {
		return nil
	}
	p := Problem{Headline: "The operator panics: " + c.Panic.Value, Until: len(c.Entries)}
	for _, frame := range c.Panic.Frames[:min(len(c.Panic.Frames), 4)] {
		p.Details = append(p.Details, "at "+frame)
	}
	p.Kind = c.Panic.Kind
	return []Problem{p}
}}
