// Package examples groups programs and controllers to read and copy. It has no code of its own, and
// nothing below it is part of settle's stable API.
package examples
