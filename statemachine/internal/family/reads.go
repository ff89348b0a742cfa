package family

// Reads holds the keys of the children that one call of a decision has read.
type Reads map[Key]bool

// Selection holds the objects of one kind that an owner's selector matches.
type Selection struct {
	Kind Kind `json:"kind"`
	// Objects are shared, and sorted by namespace and name.
	Objects []*Object `json:"objects,omitempty"`
	// Invalid explains a selector that does not parse.
	Invalid string `json:"invalid,omitempty"`
}

// Reference is an object that the owner refers to.
type Reference struct {
	Kind Kind `json:"kind"`
	Key  Key  `json:"key"`
	// Object is nil if it does not exist.
	Object *Object `json:"object,omitempty"`
}

// Declared is what a controller observes beside the owner and its children.
type Declared struct {
	// References holds the objects that were declared with Refers, and Selections those that were declared with Selects.
	References []Reference `json:"references,omitempty"`
	Selections []Selection `json:"selections,omitempty"`
	// Pruned lists status fields that the server has just dropped.
	Pruned []string `json:"pruned,omitempty"`
}
