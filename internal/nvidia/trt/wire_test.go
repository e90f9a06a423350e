package trt_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"dlaforge/internal/fault"
	"dlaforge/internal/nvidia/trt"
	"dlaforge/internal/nvidia/trt/trttest"
)

const bytesOf1080p = 1920 * 1080 * 3

func TestBuffersReachTheChildAndReturn(t *testing.T) {
	session := trttest.Start(t)
	for _, sent := range []trt.Buffers{{Engine: 1, Bytes: [][]byte{bytes.Repeat([]byte{'\n', 0, 255}, bytesOf1080p/3), {}, {7}}}, {}} {
		var got trt.Buffers
		if err := session.Call("echo", sent, &got); err != nil || got.Engine != sent.Engine || !slices.EqualFunc(got.Bytes, sent.Bytes, bytes.Equal) {
			t.Errorf("%d buffers come back as %d, or changed: %v", len(sent.Bytes), len(got.Bytes), err)
		}
	}
}

// A program that was built with the first release sends one line of JSON, and reads one.
func TestParentOfAnotherReleaseIsTold(t *testing.T) {
	replies, childsEnd, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer replies.Close()
	child := exec.CommandContext(t.Context(), os.Args[0], trt.ChildCommand)
	child.ExtraFiles = []*os.File{childsEnd}
	requests, err := child.StdinPipe()
	if err != nil || child.Start() != nil || childsEnd.Close() != nil {
		t.Fatalf("cannot start the child: %v", err)
	}
	defer func() { _, _ = requests.Close(), child.Wait() }()
	if _, err := requests.Write([]byte(`{"Version":"0.1.0+1234abcd","Verb":"open","Argument":{"Core":"x"}}` + "\n")); err != nil {
		t.Fatal(err)
	}
	var reply struct{ Error trt.Error }
	if err := json.NewDecoder(replies).Decode(&reply); err != nil || reply.Error.Code != fault.CodeMissing ||
		!strings.Contains(reply.Error.Message, "cannot open for version 0.1.0+1234abcd") {
		t.Errorf("got %+v, %v", reply.Error, err)
	}
}

// BenchmarkFrameToTheChildAndBack is what `run`, `eval` and `verify` add to an inference.
func BenchmarkFrameToTheChildAndBack(b *testing.B) {
	session, frame := trttest.Start(b), trt.Buffers{Bytes: [][]byte{make([]byte, bytesOf1080p)}}
	b.SetBytes(2 * bytesOf1080p)
	for b.Loop() {
		if err := session.Call("echo", frame, &trt.Buffers{}); err != nil {
			b.Fatal(err)
		}
	}
}
