package endtoend

import (
	"slices"

	"dlaforge/onnx"
	"dlaforge/onnx/head"
	"dlaforge/onnx/rewrite/edit"
)

// candidates are tensors of images x rows x values, with a row for each box that a detector proposes, in the input's pixels.
type candidates struct {
	// rows is negative if it depends on the data.
	rows                int
	boxes, score, class string
	// extra holds keypoints, mask coefficients, or a rotated box as its centre, size and angle.
	extra        string
	extraColumns int
}

// each replaces every tensor.
func (c candidates) each(change func(tensor string, columns int) string) candidates {
	c.boxes, c.score, c.class = change(c.boxes, 4), change(c.score, 1), change(c.class, 1)
	if c.extra != "" {
		c.extra = change(c.extra, c.extraColumns)
	}
	return c
}

// table is an output of images x rows x columns, or its transpose, in FP32.
type table struct {
	writer
	tensor        string
	rows, columns int
	transposed    bool
}

// span returns some columns, as images x rows x columns.
func (t table) span(from, to int) string {
	switch {
	case t.transposed:
		return t.transpose(t.slice(t.tensor, 1, from, to), 0, 2, 1)
	case to-from == t.columns:
		return t.tensor
	}
	return t.slice(t.tensor, 2, from, to)
}

// best returns the highest of that many scores in each row, and its class. The scores are not transposed, since they are most of the data.
func (t table) best(from, count int) (score, class string) {
	if count == 1 {
		score = t.span(from, from+1)
		return score, t.op("Mul", score, t.scalar(0))
	}
	if t.transposed {
		score, class = t.topK(t.slice(t.tensor, 1, from, from+count), 1, 1)
		return t.reshape(score, 0, -1, 1), t.reshape(t.cast(class, onnx.Float32), 0, -1, 1)
	}
	score, class = t.topK(t.span(from, from+count), 2, 1)
	return score, t.cast(class, onnx.Float32)
}

// decoder writes in ONNX what package head computes in Go. It has a method for each family of layouts.
type decoder struct {
	writer
	*head.Head
	head.Conventions
	// outputs are the source's, in the order of Head.Outputs.
	outputs []string
}

func (d decoder) candidates() candidates {
	switch d.Layout {
	case head.YOLOv5, head.YOLOv8, head.YOLOX, head.EndToEnd, head.RTDETR:
		return d.joined()
	case head.Selected:
		return d.selected()
	case head.FastestDet:
		return d.fastestDet()
	case head.YuNet:
		return d.yuNet()
	}
	return d.split()
}

func (d decoder) table(output int) table {
	dims := d.Dims(d.outputs[output])
	t := table{writer: d.writer, tensor: d.cast(d.outputs[output], onnx.Float32), transposed: d.Transposed}
	if len(dims) == 2 {
		dims = []int64{1, dims[0], dims[1]}
		t.tensor = d.reshape(t.tensor, 1, -1, dims[2])
	}
	if t.rows, t.columns = int(dims[1]), int(dims[2]); t.transposed {
		t.rows, t.columns = t.columns, t.rows
	}
	return t
}

// place fills in the corners from two pairs of values: corners already, or a centre and a size.
func (d decoder) place(c *candidates, first, second string) {
	if units := d.units(first, second); units != "" {
		first, second = d.op("Mul", first, units), d.op("Mul", second, units)
		if d.Task == head.Pose {
			each := []float32{float32(d.Width), float32(d.Height), 1}[:d.KeypointValues]
			c.extra = d.op("Mul", c.extra, d.row(slices.Repeat(each, d.Extra/d.KeypointValues)...))
		}
	}
	if d.Task == head.Oriented {
		angle := c.extra
		c.extra, c.extraColumns = d.concat(2, first, second, angle), 5
		swapped := d.gather(second, 2, d.int32s([]int64{2}, 1, 0))
		second = d.op("Add", d.op("Mul", second, d.op("Abs", d.op("Cos", angle))), d.op("Mul", swapped, d.op("Abs", d.op("Sin", angle))))
	}
	if d.Corners {
		c.boxes = d.concat(2, first, second)
		return
	}
	// Both corners come from one broadcast, which TensorRT runs as a single kernel.
	halves := d.op("Mul", d.reshape(second, 0, 0, 1, 2), d.floats([]int64{1, 1, 2, 1}, -0.5, 0.5))
	c.boxes = d.reshape(d.op("Add", d.reshape(first, 0, 0, 1, 2), halves), 0, 0, 4)
}

// units returns what takes the model's x and y to pixels, or "" if they are pixels.
func (d decoder) units(first, second string) string {
	if d.Units == head.InPixels {
		return ""
	}
	size := d.row(float32(d.Width), float32(d.Height))
	if d.Units == head.Normalized {
		return size
	}
	// No run has shown a box, so the model decides on each: only a box in pixels reaches past this.
	const largestShare = 4
	large := d.ones(d.op("Greater", d.op("Max", first, second), d.scalar(largestShare)))
	return d.op("Where", d.op("Greater", d.sum(d.sum(large, 2), 1), d.scalar(0)), d.row(1, 1), size)
}

func (d decoder) joined() candidates {
	t := d.table(0)
	c := candidates{rows: t.rows, extraColumns: d.Extra}
	switch {
	case d.GivesClass:
		c.score, c.class = t.span(4, 5), d.op("Floor", d.op("Add", t.span(5, 6), d.scalar(0.5)))
	case d.Layout == head.RTDETR:
		c.score, c.class = t.best(4, t.columns-4-d.Extra)
	case d.Layout == head.YOLOv8:
		c.score, c.class = t.best(4, d.Classes)
	default:
		c.score, c.class = t.best(5, d.Classes)
		c.score = d.op("Mul", c.score, t.span(4, 5))
	}
	if d.Extra > 0 {
		c.extra = t.span(t.columns-d.Extra, t.columns)
	}
	first, second := t.span(0, 2), t.span(2, 4)
	if d.Layout == head.YOLOX {
		grid := d.grids(d.Strides(t.rows))
		first, second = grid.points(first, 1), grid.sizes(second)
	}
	d.place(&c, first, second)
	return c
}

func (d decoder) selected() candidates {
	t := d.table(0)
	column := func(output int) string {
		x := d.cast(d.outputs[output], onnx.Float32)
		if len(d.Dims(d.outputs[0])) == 2 {
			return d.reshape(x, 1, -1, 1)
		}
		return d.reshape(x, 0, -1, 1)
	}
	c := candidates{rows: t.rows, class: column(2)}
	isBox := d.op("Greater", c.class, d.scalar(-1))
	if len(d.outputs) > 3 && t.rows > 0 {
		count := d.reshape(d.cast(d.outputs[3], onnx.Int32), -1, 1, 1)
		isBox = d.op("And", isBox, d.op("Less", d.upTo(1, int64(t.rows), 1), count))
	}
	c.score = d.op("Where", isBox, column(1), d.scalar(0))
	d.place(&c, t.span(0, 2), t.span(2, 4))
	return c
}

func (d decoder) split() candidates {
	boxes, scores := d.table(0), d.table(1)
	switch {
	case d.Logits && d.Classes < scores.columns:
		scores.tensor = d.with("Softmax", edit.Attrs{"axis": 2}, scores.tensor)
	case d.Logits:
		scores.tensor = d.op("Sigmoid", scores.tensor)
	}
	c, from := candidates{rows: boxes.rows}, 0
	if d.Layout == head.SSD {
		from = 1
	}
	c.score, c.class = scores.best(from, d.Classes)
	d.place(&c, boxes.span(0, 2), boxes.span(2, 4))
	return c
}

func (d decoder) fastestDet() candidates {
	dims := d.Dims(d.outputs[0])
	columns, rows := int(dims[3]), int(dims[2])
	t := table{d.writer, d.reshape(d.cast(d.outputs[0], onnx.Float32), 0, 0, -1), columns * rows, int(dims[1]), true}
	c := candidates{rows: t.rows}
	c.score, c.class = t.best(5, t.columns-5)
	c.score = d.op("Mul", d.op("Pow", t.span(0, 1), d.scalar(0.6)), d.op("Pow", c.score, d.scalar(0.4)))
	grid := grid{writer: d.writer}
	grid.add(columns, rows, 1/float32(columns), 1/float32(rows))
	d.place(&c, grid.points(d.op("Tanh", t.span(1, 3)), 1), d.op("Sigmoid", t.span(3, 5)))
	return c
}

func (d decoder) yuNet() candidates {
	strides := head.YuNetStrides()
	each := len(d.outputs) / len(strides)
	allLevels := func(output int) table {
		t := d.table(output)
		parts := []string{t.tensor}
		for level := 1; level < len(strides); level++ {
			next := d.table(level*each + output)
			parts, t.rows = append(parts, next.tensor), t.rows+next.rows
		}
		t.tensor = d.concat(1, parts...)
		return t
	}
	boxes, grid := allLevels(2), d.grids(strides)
	c := candidates{rows: boxes.rows, extraColumns: d.Extra}
	c.score, c.class = allLevels(0).best(0, d.Classes)
	c.score = d.op("Sqrt", d.op("Mul", c.score, allLevels(1).tensor))
	if d.Extra > 0 {
		c.extra = grid.points(allLevels(3).span(0, d.Extra), d.Extra/2)
	}
	d.place(&c, grid.points(boxes.span(0, 2), 1), grid.sizes(boxes.span(2, 4)))
	return c
}

// grid has an x and a y for each row: the place of its cell, in cells, and the size of that cell.
type grid struct {
	writer
	places, cellSizes []float32
}

func (d decoder) grids(strides []int) grid {
	g := grid{writer: d.writer}
	for _, stride := range strides {
		g.add((d.Width+stride-1)/stride, (d.Height+stride-1)/stride, float32(stride), float32(stride))
	}
	return g
}

func (g *grid) add(columns, rows int, width, height float32) {
	for cell := range columns * rows {
		g.places, g.cellSizes = append(g.places, float32(cell%columns), float32(cell/columns)), append(g.cellSizes, width, height)
	}
}

// constant repeats each row's pair for that many points.
func (g grid) constant(pairs []float32, points int) string {
	var values []float32
	for pair := range slices.Chunk(pairs, 2) {
		values = append(values, slices.Repeat(pair, points)...)
	}
	return g.floats([]int64{1, int64(len(pairs) / 2), int64(2 * points)}, values...)
}

// points decodes that many offsets from a cell's corner in each row.
func (g grid) points(offsets string, count int) string {
	return g.op("Mul", g.op("Add", offsets, g.constant(g.places, count)), g.constant(g.cellSizes, count))
}

// sizes decodes the logarithms of a width and a height in cells.
func (g grid) sizes(logarithms string) string {
	return g.op("Mul", g.op("Exp", logarithms), g.constant(g.cellSizes, 1))
}
