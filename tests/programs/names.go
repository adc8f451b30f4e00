// A function and a method, each with a loop of its own.
package main

type Grid struct{ cells []float64 }

//go:noinline
func project(to, from []float64) {
	for i := range to {
		to[i] = from[i] * 2 // PROJECT to from
	}
}

//go:noinline
func (g *Grid) Step() {
	for i := range g.cells {
		g.cells[i] += 1 // METHOD g.cells
	}
}

func main() {
	grid, other := Grid{make([]float64, 100000)}, make([]float64, 100000)
	project(other, grid.cells)
	grid.Step()
}
