package trt

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"time"

	"dlaforge/internal/fault"
)

// waitDelay bounds the wait for a process that was told to stop, and for the output of one that has ended,
// whose own children may hold the pipe.
const waitDelay = 3 * time.Second

// Options say which TensorRT to start, and where its words go.
type Options struct {
	// Root is the folder to give to Find, and CacheDir the setting that holds the compiled shim. Both may be empty.
	Root, CacheDir string
	// Executable is the dlaforge that serves as the child. The default is this program.
	Executable string
	Plugins    []string
	// Log, if set, gets TensorRT's verbose log.
	Log io.Writer
	// Progress, if set, hears how much of a build is done, from 0 to 1. TensorRT tells that from 10.0 on.
	Progress func(float64)
	Notify   func(string)
}

// Session is a TensorRT in a child process, which ends with the context that started it. It is not for concurrent use.
type Session struct {
	Info    Info
	Install *Install

	ctx      context.Context
	child    *exec.Cmd
	requests io.Writer
	replies  *bufio.Reader
	// end stops the child and waits until all that it printed has been passed on.
	end func() error
	// fatal is the last line in which the child told of its own death.
	fatal string
}

// Probe starts TensorRT just to ask for its version and its DLA cores. If it is absent, the error says how to get it.
func Probe(ctx context.Context, o Options) (Info, error) {
	s, err := Start(ctx, o)
	if err != nil {
		return Info{}, err
	}
	s.Close()
	return s.Info, nil
}

// Start finds TensorRT, compiles the shim if need be, and loads both in a child process. Close the session when done.
func Start(ctx context.Context, o Options) (*Session, error) {
	install, err := Find(o.Root)
	if err != nil {
		return nil, err
	}
	libraries, err := install.Libraries(ctx, o.CacheDir, o.Notify)
	if err != nil {
		return nil, err
	}
	libraries.Plugins, libraries.Verbose = o.Plugins, o.Log != nil
	s := &Session{Install: install, ctx: ctx}
	if err := s.spawn(o); err != nil {
		return nil, err
	}
	if err := s.Call("open", libraries, &s.Info); err != nil {
		s.Close()
		if failure := fault.Of(err); failure.ID() == shimMismatch {
			_ = os.Remove(libraries.Shim)
			return nil, failure.WithHint("install the headers that belong to %s", install.Core)
		}
		return nil, err
	}
	return s, nil
}

func (s *Session) spawn(o Options) error {
	self, _ := os.Executable()
	s.child = exec.CommandContext(s.ctx, cmp.Or(o.Executable, self), ChildCommand)
	// TensorRT opens its other libraries by name. Go's stacks would only bury TensorRT's last words.
	search := strings.TrimSuffix(filepath.Dir(s.Install.Core)+":"+os.Getenv("LD_LIBRARY_PATH"), ":")
	s.child.Env = append(os.Environ(), "LD_LIBRARY_PATH="+search, "GOTRACEBACK=none")
	// Unlike a kill, this lets a build save its timings.
	s.child.Cancel = func() error { return s.child.Process.Signal(syscall.SIGTERM) }
	s.child.WaitDelay = waitDelay
	requests, err := s.child.StdinPipe()
	if err != nil {
		return err
	}
	replies, childsEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer childsEnd.Close()
	printed, printer := io.Pipe()
	s.child.Stdout, s.child.Stderr, s.child.ExtraFiles = printer, printer, []*os.File{childsEnd}
	if err := s.child.Start(); err != nil {
		replies.Close()
		return fault.Missingf("cannot start the dlaforge executable, which runs TensorRT: %w", err)
	}
	var relaying sync.WaitGroup
	relaying.Go(func() { s.relay(printed, o) })
	s.requests, s.replies = requests, bufio.NewReader(replies)
	s.end = sync.OnceValue(func() error {
		_ = s.child.Process.Kill()
		err := s.child.Wait()
		printer.Close()
		replies.Close()
		relaying.Wait()
		return err
	})
	return nil
}

// relay sorts what the child prints into the log and the progress.
func (s *Session) relay(printed io.Reader, o Options) {
	fatal := regexp.MustCompile(`^(SIG[A-Z]+: |terminate called|  what\(\): |panic: |fatal error: )`)
	var phases phases
	for lines := bufio.NewReader(printed); ; {
		line, err := lines.ReadString('\n')
		if event, ok := strings.CutPrefix(line, "[P] "); ok {
			if done, moved := phases.advance(event); moved && o.Progress != nil {
				o.Progress(done)
			}
		} else if o.Log != nil {
			_, _ = io.WriteString(o.Log, line)
		}
		if !strings.HasPrefix(line, "[") && fatal.MatchString(line) {
			s.fatal = strings.TrimSpace(s.fatal + " " + strings.TrimSpace(line))
		}
		if err != nil {
			return
		}
	}
}

// Close ends the child. After it, the log is complete.
func (s *Session) Close() { _ = s.end() }

// Call runs one verb in the child. Apart from the context's, its errors wrap an *Error.
func (s *Session) Call(verb string, argument, result any) error {
	body, err := encodeBody(argument)
	if err != nil {
		return err
	}
	if (message{Version: protocol(), Verb: verb, body: body}).write(s.requests) != nil {
		return s.death()
	}
	reply, err := readMessage(s.replies)
	if err != nil {
		return s.death()
	}
	if reply.Error != nil {
		return reply.Error
	}
	return decodeBody(reply.body, result)
}

func (s *Session) death() error {
	ending := "its process exited before it answered"
	if err := s.end(); err != nil {
		ending = err.Error()
	}
	if s.ctx.Err() != nil {
		return s.ctx.Err()
	}
	if status, _ := s.child.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() && status.Signal() == syscall.SIGKILL {
		ending = "it was killed, as happens when memory runs out"
	}
	return &Error{Message: "TensorRT crashed: " + cmp.Or(s.fatal, ending), Code: fault.CodeFailed, Crashed: true}
}

// Parse reads a model. If the parser refuses it, each line of the error is the index of a node and the reason.
func (s *Session) Parse(source Source) (network *Network, err error) {
	if source.Path, err = filepath.Abs(source.Path); err != nil {
		return nil, err
	}
	err = s.Call("parse", source, &network)
	return network, err
}

// Configure applies the settings and returns canRunOnDLA's answer for each layer, or nothing if no DLA is in use.
func (s *Session) Configure(c Config) (answers []bool, err error) {
	err = s.Call("configure", c, &answers)
	return answers, err
}

// Build makes the engine and writes it.
func (s *Session) Build(job Job) (built *Built, err error) {
	err = s.Call("build", job, &built)
	return built, err
}

// Load deserializes an engine and describes it.
func (s *Session) Load(saved Saved) (loaded *Loaded, err error) {
	err = s.Call("load", saved, &loaded)
	return loaded, err
}
