package trt

import (
	"bufio"
	"bytes"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"

	"dlaforge/internal/version"
)

// wireRevision changes with the form of a message.
const wireRevision = 2

// protocol tells apart two builds of dlaforge that cannot work together, as a library and an executable may be.
func protocol() string {
	verbs, _ := source.ReadFile("shim/shim.h")
	return fmt.Sprintf("%s+%08x.%d", version.Number, crc32.ChecksumIEEE(verbs), wireRevision)
}

// message is a request to the child, or its reply. It travels as a line of JSON, which every release can read far enough
// to report another protocol, and then the body: the verb's argument or result.
type message struct {
	Version, Verb string
	Error         *Error
	BodySize      int

	body []byte
}

func (m message) write(w io.Writer) error {
	m.BodySize = len(m.body)
	if err := json.NewEncoder(w).Encode(m); err != nil {
		return err
	}
	_, err := w.Write(m.body)
	return err
}

func readMessage(r *bufio.Reader) (m message, err error) {
	line, err := r.ReadBytes('\n')
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal(line, &m); err != nil {
		return m, err
	}
	m.body = make([]byte, m.BodySize)
	_, err = io.ReadFull(r, m.body)
	return m, err
}

// Buffers holds the inputs or the outputs of one of the loaded engines. It is the only body that does not travel as JSON,
// which would take far longer than the inference.
type Buffers struct {
	Engine int
	Bytes  [][]byte
}

func encodeBody(value any) ([]byte, error) {
	if _, isBinary := value.(Buffers); !isBinary {
		return json.Marshal(value)
	}
	var body bytes.Buffer
	err := gob.NewEncoder(&body).Encode(value)
	return body.Bytes(), err
}

func decodeBody(body []byte, value any) error {
	if _, isBinary := value.(*Buffers); !isBinary {
		return json.Unmarshal(body, value)
	}
	return gob.NewDecoder(bytes.NewReader(body)).Decode(value)
}
