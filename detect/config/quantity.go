package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// A Size is a number of bytes.
type Size int64

// Units of Size.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

// ParseSize reads a size such as 4G, 1.5GiB or "512 MB". Every unit is a power
// of 1024, as it is for QEMU and Docker. A bare number is ambiguous and refused.
func ParseSize(text string) (Size, error) {
	number, unit, ok := splitNumber(text)
	power := -1
	if unit = strings.TrimSuffix(strings.TrimSuffix(unit, "b"), "i"); len(unit) == 1 {
		power = strings.Index("kmgt", unit)
	}
	bytes := number * math.Pow(1024, float64(power+1))
	if !ok || power < 0 || bytes < 1 || bytes > 1<<60 {
		return 0, fmt.Errorf("%s is not a size; write a number with a unit, such as 4G or 512M", quote(text))
	}
	return Size(bytes), nil
}

// String returns the size in the largest unit that it fills.
func (s Size) String() string {
	unit, name := KiB, 0
	for ; name < 3 && s >= unit*1024; name++ {
		unit *= 1024
	}
	return strconv.FormatFloat(float64(s)/float64(unit), 'f', -1, 64) + "KMGT"[name:name+1] + "iB"
}

// A Budget caps a run's model calls. A zero field sets no cap; with both set,
// the first one reached counts.
type Budget struct {
	Tokens  int64
	Dollars float64
}

// ParseBudget reads dollars ($5, 5usd) or tokens (500k, 2M, "20000 tokens").
// A bare number of 1000 or more counts tokens; a smaller one is refused, since
// it may mean either. "none" gives the zero Budget.
func ParseBudget(text string) (Budget, error) {
	s := strings.ToLower(strings.TrimSpace(text))
	if s == "none" {
		return Budget{}, nil
	}
	s, sign := strings.CutPrefix(s, "$")
	number, unit, ok := splitNumber(s)
	ok = ok && number > 0 && number < 1e12
	switch unit {
	case "$", "usd", "dollar", "dollars":
		sign, unit = true, ""
	}
	if ok && sign && unit == "" {
		return Budget{Dollars: number}, nil
	}
	if ok && unit == "" && number < 1000 {
		return Budget{}, fmt.Errorf("%s could be dollars or tokens; write %vusd or %[2]vtokens", quote(text), number)
	}
	scale := map[string]float64{"": 1, "k": 1e3, "m": 1e6}[strings.TrimSpace(strings.TrimSuffix(strings.TrimSuffix(unit, "tokens"), "token"))]
	tokens := number * scale
	if !ok || sign || tokens < 1 || math.Abs(tokens-math.Round(tokens)) > 1e-3 {
		return Budget{}, fmt.Errorf("%s is not a budget; write dollars as 5usd or tokens as 500k", quote(text))
	}
	return Budget{Tokens: int64(math.Round(tokens))}, nil
}

// String describes the budget for a message.
func (b Budget) String() string {
	var caps []string
	if b.Dollars > 0 {
		caps = append(caps, "$"+strconv.FormatFloat(b.Dollars, 'f', -1, 64))
	}
	if b.Tokens > 0 {
		caps = append(caps, strconv.FormatInt(b.Tokens, 10)+" tokens")
	}
	if caps == nil {
		return "none"
	}
	return strings.Join(caps, " or ")
}

// splitNumber parts "1,500.5 GB" into 1500.5 and "gb". A comma counts only
// between thousands, so that a decimal comma is refused rather than misread.
func splitNumber(text string) (number float64, unit string, ok bool) {
	s := strings.ToLower(strings.TrimSpace(text))
	unit = strings.TrimLeft(s, "0123456789.,_")
	digits := strings.ReplaceAll(s[:len(s)-len(unit)], "_", "")
	whole, fraction, _ := strings.Cut(digits, ".")
	groups := strings.Split(whole, ",")
	for _, group := range groups[1:] {
		if len(group) != 3 || strings.Trim(groups[0], "0") == "" {
			return 0, "", false
		}
	}
	number, err := strconv.ParseFloat(strings.Join(groups, "")+"."+fraction, 64)
	return number, strings.TrimSpace(unit), err == nil
}

// parseTimeout reads Go's durations, spelt-out units, days and "none".
func parseTimeout(text string) (time.Duration, error) {
	s := strings.ToLower(strings.Join(strings.Fields(text), ""))
	if s == "none" {
		return 0, nil
	}
	s = strings.NewReplacer(
		"days", "d", "day", "d", "hours", "h", "hour", "h", "hrs", "h", "hr", "h",
		"minutes", "m", "minute", "m", "mins", "m", "min", "m",
		"seconds", "s", "second", "s", "secs", "s", "sec", "s",
	).Replace(s)
	invalid := fmt.Errorf("%s is not a duration; write a number with a unit, such as 90s, 30m or 2h", quote(text))
	var days time.Duration
	if count, rest, ok := strings.Cut(s, "d"); ok {
		hours, err := time.ParseDuration(count + "h")
		if _, numberErr := strconv.ParseFloat(count, 64); numberErr != nil || err != nil || hours < 0 || hours > 3650*time.Hour {
			return 0, invalid
		}
		days, s = 24*hours, "0s"+rest
	}
	d, err := time.ParseDuration(s)
	if err != nil || d+days < 0 {
		return 0, invalid
	}
	return d + days, nil
}

func parseCPUs(text string) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < 1 || n > mostCPUs {
		return 0, fmt.Errorf("%s is not a number of CPUs; write a whole number from 1 to %d", quote(text), mostCPUs)
	}
	return n, nil
}

// sizeBetween returns a parser for a guest resource, which comes in whole MiB.
func sizeBetween(least, most Size) func(string) (Size, error) {
	return func(text string) (Size, error) {
		size, err := ParseSize(text)
		if err == nil && (size < least || size > most) {
			return 0, fmt.Errorf("%s is out of range; give from %v to %v", quote(text), least, most)
		}
		return (size + MiB - 1) / MiB * MiB, err
	}
}
