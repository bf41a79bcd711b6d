// A contestant of the benchmark: Pyroscope's JFR parser with its pprof conversion.
// It answers each line "pprof ROUNDS PATH" with the CPU nanoseconds of one round, and "totals 1 PATH" with JSON.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/grafana/jfr-parser/pprof"
)

// At this rate a CPU or wall sample weighs 1.
const samplesPerSecond = 1_000_000_000

func transcode(recording []byte) (*pprof.Profiles, [][]byte, error) {
	input := pprof.ParseInput{StartTime: time.Now(), EndTime: time.Now(), SampleRate: samplesPerSecond}
	profiles, err := pprof.ParseJFR(recording, &input, nil)
	if err != nil {
		return nil, nil, err
	}
	encoded := make([][]byte, len(profiles.Profiles))
	for i, profile := range profiles.Profiles {
		if encoded[i], err = profile.Profile.MarshalVT(); err != nil {
			return nil, nil, err
		}
	}
	return profiles, encoded, nil
}

func totals(profiles *pprof.Profiles) map[string]int64 {
	sums := map[string]int64{"cpu": 0, "wall": 0, "alloc": 0, "lock": 0}
	for _, each := range profiles.Profiles {
		profile := each.Profile
		kind, _, _ := strings.Cut(profile.StringTable[profile.SampleType[0].Type], "_")
		if kind == "contentions" {
			kind = "lock"
		}
		for _, sample := range profile.Sample {
			sums[kind] += sample.Value[0]
		}
	}
	return sums
}

// Of the whole process, so that garbage collection counts.
func cpuNanoseconds() int64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func answer(task string, rounds int, path string) (any, error) {
	recording, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	start := cpuNanoseconds()
	for range rounds {
		profiles, _, err := transcode(recording)
		if err != nil {
			return nil, err
		}
		if task == "totals" {
			return totals(profiles), nil
		}
	}
	return (cpuNanoseconds() - start) / int64(rounds), nil
}

func main() {
	if len(os.Args) == 3 {
		panic(serve(os.Args[1], os.Args[2]))
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		words := strings.SplitN(lines.Text(), " ", 3)
		rounds, _ := strconv.Atoi(words[1])
		result, err := answer(words[0], rounds, words[2])
		if err != nil {
			result = err.Error()
		}
		text, _ := json.Marshal(result)
		fmt.Println(string(text))
	}
}
