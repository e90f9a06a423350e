package lanes

import (
	"cmp"
	"runtime"
	"sync"
	"time"

	"dlaforge/internal/nvidia/trt"
)

const (
	verbOpen     = "lanes.open"
	verbAllocate = "lanes.allocate"
	verbInfer    = "lanes.infer"
	verbInfo     = "lanes.info"
	verbProfile  = "lanes.profile"
	verbStart    = "lanes.start"
	verbCollect  = "lanes.collect"
)

// Frame is one inference of a running lane.
type Frame struct {
	Timing
	// End is when the CPU saw it finish, from the start of the run.
	End time.Duration
}

// Batch is what the lanes have done since the last one.
type Batch struct {
	// Now counts from the start of the run.
	Now time.Duration
	// Frames are by lane.
	Frames [][]Frame
}

type server struct {
	open            Opener
	lanes           []Lane
	inputs, outputs [][][]byte // by lane

	started time.Time
	mu      sync.Mutex
	frames  [][]Frame
	failure error
}

// Handlers returns the verbs that a Client calls.
func Handlers(open Opener) map[string]trt.Handler {
	s := &server{open: open}
	return map[string]trt.Handler{
		verbOpen: trt.Handle(s.openLanes), verbAllocate: trt.Handle(s.allocate), verbInfer: trt.Handle(s.infer),
		verbStart: trt.Handle(s.start), verbCollect: trt.Handle(s.collect), verbProfile: trt.Handle(s.profile),
		verbInfo: trt.Handle(func(lane int) (Info, error) { return s.lanes[lane].Info(), nil }),
	}
}

func (s *server) openLanes(specs []Spec) (infos []Info, err error) {
	s.lanes, err = s.open(specs)
	for _, lane := range s.lanes {
		infos = append(infos, lane.Info())
	}
	return infos, err
}

func (s *server) allocate(ports [][]Port) (struct{}, error) {
	s.inputs, s.outputs = make([][][]byte, len(s.lanes)), make([][][]byte, len(s.lanes))
	for i, lane := range s.lanes {
		buffers, err := lane.Allocate(ports[i])
		if err != nil {
			return struct{}{}, err
		}
		for j, buffer := range buffers {
			if ports[i][j].IsInput {
				s.inputs[i] = append(s.inputs[i], buffer)
			} else {
				s.outputs[i] = append(s.outputs[i], buffer)
			}
		}
	}
	return struct{}{}, nil
}

func (s *server) infer(inputs trt.Buffers) (trt.Buffers, error) {
	lane := inputs.Engine
	for i, input := range inputs.Bytes {
		copy(s.inputs[lane][i], input)
	}
	if err := s.lanes[lane].Submit(); err != nil {
		return trt.Buffers{}, err
	}
	_, err := s.lanes[lane].Await()
	return trt.Buffers{Engine: lane, Bytes: s.outputs[lane]}, err
}

func (s *server) start(periods []time.Duration) (struct{}, error) {
	s.started, s.frames = time.Now(), make([][]Frame, len(s.lanes))
	for i := range s.lanes {
		go func() {
			runtime.LockOSThread()
			err := s.loop(i, periods[i])
			s.mu.Lock()
			defer s.mu.Unlock()
			s.failure = cmp.Or(s.failure, err)
		}()
	}
	return struct{}{}, nil
}

// loop runs a lane until it fails. With no period it keeps an inference queued, so the device never waits for the CPU.
func (s *server) loop(index int, period time.Duration) error {
	lane, due := s.lanes[index], time.Now()
	for ahead := 1; period == 0 && ahead < Depth; ahead++ {
		if err := lane.Submit(); err != nil {
			return err
		}
	}
	for {
		if err := lane.Submit(); err != nil {
			return err
		}
		timing, err := lane.Await()
		if err != nil {
			return err
		}
		s.mu.Lock()
		s.frames[index] = append(s.frames[index], Frame{timing, time.Since(s.started)})
		s.mu.Unlock()
		// A camera does not send again the frames that a late engine missed.
		if due = due.Add(period); time.Since(due) > period {
			due = time.Now()
		}
		time.Sleep(time.Until(due))
	}
}

func (s *server) collect(struct{}) (Batch, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	batch := Batch{Now: time.Since(s.started), Frames: s.frames}
	s.frames = make([][]Frame, len(s.lanes))
	return batch, s.failure
}

// Client reaches the lanes of a child process. Call its methods in their order; lanes run until the child ends.
type Client struct {
	// Call is that of a trt.Session.
	Call func(verb string, argument, result any) error
}

// Open loads the engines.
func (c Client) Open(specs []Spec) (infos []Info, err error) {
	err = c.Call(verbOpen, specs, &infos)
	return infos, err
}

// Allocate makes each lane's buffers.
func (c Client) Allocate(ports [][]Port) error { return c.Call(verbAllocate, ports, &struct{}{}) }

// Infer runs one lane once. Buffers are in the order of its ports, and the inputs stay for later runs.
func (c Client) Infer(lane int, inputs [][]byte) ([][]byte, error) {
	var outputs trt.Buffers
	err := c.Call(verbInfer, trt.Buffers{Engine: lane, Bytes: inputs}, &outputs)
	return outputs.Bytes, err
}

// Info describes a lane as it is after its last inference.
func (c Client) Info(lane int) (info Info, err error) {
	err = c.Call(verbInfo, lane, &info)
	return info, err
}

// Profile times the layers of one lane, which has its inputs. Do not Start the lanes afterwards: the profiler slows them.
func (c Client) Profile(lane int, warmup, duration time.Duration) (profile Profile, err error) {
	err = c.Call(verbProfile, profiling{lane, warmup, duration}, &profile)
	return profile, err
}

// Start sets all lanes running, each once in its period, or with a period of 0 as fast as it can.
func (c Client) Start(periods []time.Duration) error { return c.Call(verbStart, periods, &struct{}{}) }

// Collect takes the frames that have finished.
func (c Client) Collect() (batch Batch, err error) {
	err = c.Call(verbCollect, struct{}{}, &batch)
	return batch, err
}
