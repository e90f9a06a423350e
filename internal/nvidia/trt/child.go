package trt

import (
	"bufio"
	"errors"
	"os"
	"runtime"
	"syscall"

	"dlaforge/internal/fault"
)

// ChildCommand is the hidden command of dlaforge that calls Serve.
const ChildCommand = "tensorrt-child"

// shimMismatch is the id of the errors after which the compiled shim is of no use.
const shimMismatch = "shim.mismatch"

// Requests arrive on standard input and replies leave on descriptor 3,
// because TensorRT and its plugins print on both standard streams.
const replyDescriptor = 3

// Error is a failure in the child process.
type Error struct {
	Message string
	Code    int
	// Cause has the id, the setting and the hint, and Errno the system's own error, if there was one.
	Cause fault.Message
	Errno syscall.Errno
	// Node is set by Parse, to the index of the node that the parser refused, or to -1.
	Node *int
	// Crashed is set if the child died, and Disk if TensorRT did its part but the result could not be written.
	Crashed, Disk bool
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() []error { return []error{e.Cause.WithCode(e.Code), e.Errno} }

func errorOf(err error) *Error {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return &Error{Message: err.Error(), Code: fault.ExitCode(err), Cause: fault.Of(err), Errno: errno}
}

// Handler answers one verb in the child process.
type Handler func(argument []byte) (any, error)

// Handle makes a Handler of a function whose argument and result are Buffers, or can be written as JSON.
func Handle[Argument, Result any](verb func(Argument) (Result, error)) Handler {
	return func(body []byte) (any, error) {
		var argument Argument
		if err := decodeBody(body, &argument); err != nil {
			return nil, err
		}
		return verb(argument)
	}
}

// Handlers returns the verbs of a backend. A caller may add its own, to be reached through Session.Call.
func Handlers(b Backend) map[string]Handler {
	return map[string]Handler{
		"open":      Handle(b.Open),
		"parse":     Handle(func(s Source) (*Network, error) { return b.Parse(s) }),
		"configure": Handle(func(c Config) ([]bool, error) { return b.Configure(c) }),
		"build":     Handle(func(j Job) (*Built, error) { return b.Build(j) }),
		"load":      Handle(func(s Saved) (*Loaded, error) { return b.Load(s) }),
	}
}

// Serve is the child process. Handlers run one at a time, on one thread. It returns as soon as standard input closes,
// even in the middle of a verb, so that a build never outlives its parent.
func Serve(handlers map[string]Handler) error {
	replies := os.NewFile(replyDescriptor, "replies")
	if info, err := replies.Stat(); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return fault.Inputf("%s is for dlaforge's own use", ChildCommand)
	}
	requests := make(chan message, 1)
	go func() {
		runtime.LockOSThread()
		for r := range requests {
			_ = answer(handlers, r).write(replies)
		}
	}()
	for input := bufio.NewReader(os.Stdin); ; {
		r, err := readMessage(input)
		if err != nil {
			return nil //nolint:nilerr // the parent is done, or gone
		}
		requests <- r
	}
}

func answer(handlers map[string]Handler, r message) (reply message) {
	var result any
	var err error
	if handler, known := handlers[r.Verb]; known && r.Version == protocol() {
		result, err = handler(r.body)
	} else {
		err = fault.Missingf("the dlaforge executable is version %s, and cannot %s for version %s; install the same",
			protocol(), r.Verb, r.Version)
	}
	if err == nil {
		reply.body, err = encodeBody(result)
	}
	if err != nil {
		reply.Error = errorOf(err)
	}
	return reply
}
