// Package github is a tofu.GitHost for GitHub and GitHub Enterprise, on go-github. It reads a
// repository's pull requests, their files and their comments, writes comments, and logs in with a token
// or as a GitHub App.
//
// It is a module of its own, so that the rest of settle does not depend on go-github.
package github
