// Package burrito runs the layer machine on the TerraformLayer objects of Burrito
// (github.com/padok-team/burrito), in place of Burrito's own layer controller. The repository and run
// controllers, the runners, the datastore and the dashboard stay as they are.
//
// This package only translates between Burrito's objects and package layer, which makes the decisions and
// explains the terms. Read setup.go first, and then observe.go, do.go and status.go, in the order of a pass.
// It uses only settle's public API, so you can copy it.
package burrito
