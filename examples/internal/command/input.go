package command

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"

	"golang.org/x/term"
)

// An Input counts what has been read of it.
type Input struct {
	Name        string // for messages
	Size, Count int64  // the size of a pipe is 0

	file *os.File
	info fs.FileInfo
}

var stdinOpened atomic.Bool

// Open opens a file, or standard input for "-".
func Open(path string) (_ *Input, err error) {
	in := &Input{Name: "standard input", file: os.Stdin}
	if path != "-" {
		in.Name = path
		if in.file, err = os.Open(path); err != nil {
			return nil, err
		}
	} else if stdinOpened.Swap(true) {
		return nil, errors.New(`"-" is named twice, but standard input can be read only once`)
	}
	switch in.info, err = in.file.Stat(); {
	case err != nil:
	case in.info.IsDir():
		err = fmt.Errorf("%s is a folder", in.Name)
	case term.IsTerminal(int(in.file.Fd())):
		err = fmt.Errorf("%s is a terminal: name a file, or see -h", in.Name)
	case in.info.Mode().IsRegular():
		in.Size = in.info.Size()
	}
	if err != nil {
		in.Close()
		return nil, err
	}
	return in, nil
}

func (in *Input) Read(data []byte) (int, error) {
	n, err := in.file.Read(data)
	in.Count += int64(n)
	return n, err
}

// Close closes the file.
func (in *Input) Close() error { return in.file.Close() }

// WriteOutput is [Save] for what is made of the input, with "-" for standard output. A new file is no more open to
// others than the input is.
func (in *Input) WriteOutput(path string, write func(io.Writer) error) error {
	if path != "-" {
		if mode := in.info.Mode(); mode.IsRegular() && mode&0o004 == 0 {
			return save(path, mode&0o660|0o600, write)
		}
		return Save(path, write)
	}
	if old, err := os.Stdout.Stat(); err == nil && old.Mode().IsRegular() && os.SameFile(old, in.info) {
		return fmt.Errorf("the output would replace the input %s", in.Name)
	}
	if term.IsTerminal(int(os.Stdout.Fd())) {
		return errors.New("standard output is a terminal: name a file, or use a pipe")
	}
	out := bufio.NewWriter(os.Stdout)
	if err := write(out); err != nil {
		return err
	}
	return out.Flush()
}
