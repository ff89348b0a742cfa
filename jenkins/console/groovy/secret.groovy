// The frame has compared the mount already.
