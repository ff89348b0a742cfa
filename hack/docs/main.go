// Command docs fills the include blocks of Markdown pages from tested files.
//
// Run it from the repository's root:
//
//	go run ./hack/docs [page.md ...]
//
// Without arguments it fills README.md and every page under docs/. A block is
//
//	<!-- include: path/from/root/example_test.go#name -->
//	<!-- end -->
//
// where the source marks the region with comment lines that read "doc:name"
// and "doc:end". Regions may nest. Without #name the whole file is included.
// A .md file is included as it is, and any other as a fenced block.
package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(names []string) (err error) {
	root := os.DirFS(".")
	if len(names) == 0 {
		names, err = pages(root)
		if err != nil {
			return err
		}
	}
	for _, name := range names {
		err = errors.Join(err, rewrite(root, name))
	}
	return err
}

func rewrite(root fs.FS, name string) error {
	data, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	page := clean(data)
	filled, err := fill(root, page)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if filled == page {
		return nil
	}
	return os.WriteFile(name, []byte(filled), 0o644)
}

// pages lists README.md and the Markdown files under docs/.
func pages(root fs.FS) ([]string, error) {
	var names []string
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		inDocs := strings.HasPrefix(name+"/", "docs/")
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && !inDocs:
			return fs.SkipDir
		case name == "README.md", inDocs && path.Ext(name) == ".md":
			names = append(names, name)
		}
		return nil
	})
	return names, err
}

// clean drops what an editor or a checkout may add: a byte order mark and CRs.
func clean(data []byte) string {
	return strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n")
}
