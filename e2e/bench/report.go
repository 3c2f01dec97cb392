// Samples, and the tables that they are printed in.

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// sample holds repeated measurements of one quantity.
type sample struct {
	unit   string
	values []float64
}

func (s *sample) add(value float64, unit string) {
	s.unit, s.values = unit, append(s.values, value)
}

func (s *sample) addTime(d time.Duration) { s.add(d.Seconds()*1000, "ms") }

func (s *sample) addMemory(kib int) { s.add(float64(kib)/1024, "MiB") }

func (s sample) quantile(q float64) float64 {
	sorted := slices.Sorted(slices.Values(s.values))
	return sorted[int(math.Round(q*float64(len(sorted)-1)))]
}

func (s sample) median() float64 { return s.quantile(0.5) }

// over is the ratio of the medians.
func (s sample) over(other sample) float64 { return s.median() / other.median() }

// String gives the median, with the 10th and 90th percentiles.
func (s sample) String() string {
	if len(s.values) == 1 {
		return number(s.median()) + " " + s.unit
	}
	return fmt.Sprintf("%s %s (%s–%s)", number(s.median()), s.unit, number(s.quantile(0.1)), number(s.quantile(0.9)))
}

// number keeps about three digits.
func number(value float64) string {
	switch {
	case math.Abs(value) >= 100:
		return grouped(int(math.Round(value)))
	case math.Abs(value) >= 10:
		return fmt.Sprintf("%.1f", value)
	default:
		return fmt.Sprintf("%.2f", value)
	}
}

func grouped(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

func atLeast(value, target float64, unit string) string {
	return verdict(value, "≥", target, unit, value >= target)
}

func atMost(value, target float64, unit string) string {
	return verdict(value, "≤", target, unit, value <= target)
}

// verdict fills the two last cells of a row. The targets are set for the full size only.
func verdict(value float64, relation string, target float64, unit string, met bool) string {
	if *sizeName != "full" {
		return number(value) + unit + " | "
	}
	outcome := map[bool]string{true: "met", false: "**missed**"}[met]
	return fmt.Sprintf("%s%s | %s %g%s: %s", number(value), unit, relation, target, unit, outcome)
}

// noTarget stands in for a verdict.
const noTarget = " | "

func table(title string, columns ...string) {
	columns = append(columns, "Result", "Target")
	fmt.Printf("\n### %s\n\n| %s |\n%s|\n", title, strings.Join(columns, " | "), strings.Repeat("|---", len(columns)))
}

func row(cells ...any) {
	for _, cell := range cells {
		fmt.Printf("| %v ", cell)
	}
	fmt.Println("|")
}
