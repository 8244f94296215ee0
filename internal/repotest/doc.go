// Package repotest holds the tests of the repository as a whole: the direction of its imports, its
// documents, and its use from outside.
package repotest
