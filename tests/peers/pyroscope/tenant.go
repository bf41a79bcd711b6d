package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/google/pprof/profile"
	typesv1 "github.com/grafana/pyroscope/api/gen/proto/go/types/v1"
)

type storedSample struct {
	Stack  []string          `json:"stack"` // Root first.
	Labels map[string]string `json:"labels"`
	Values []int64           `json:"values"`
}

// stored is one accepted profile. TypeIDs, Totals and each sample's Values run in parallel.
type stored struct {
	Tenant        string            `json:"tenant"`
	Authorization string            `json:"authorization"`
	Labels        map[string]string `json:"labels"`
	TimeNanos     int64             `json:"time_ns"`
	DurationNanos int64             `json:"duration_ns"`
	TypeIDs       []string          `json:"type_ids"`
	Totals        []int64           `json:"totals"`
	Samples       []storedSample    `json:"samples"`

	series, labelSets map[string]bool
	losses            []string
}

type tenant struct {
	limitScale float64
	allowance  float64 // Bytes that the rate limit would let in at `refilled`.
	refilled   time.Time
	series     map[string]map[int64]bool // The milliseconds at which each series has a profile.
}

func newTenant(limitScale float64) *tenant {
	return &tenant{limitScale, burstBytes * limitScale, time.Now(), map[string]map[int64]bool{}}
}

// admitTogether charges the rate limit first, so a profile that is invalid uses it up too.
func (t *tenant) admitTogether(verdicts []verdict) *refusal {
	size := 0
	for _, each := range verdicts {
		size += each.size
	}
	now := time.Now()
	earned := now.Sub(t.refilled).Seconds() * bytesPerSecond * t.limitScale
	t.allowance, t.refilled = min(burstBytes*t.limitScale, t.allowance+earned), now
	if float64(size) > t.allowance {
		return refuse(connect.CodeResourceExhausted, "push rate limit exceeded while adding %d bytes", size)
	}
	t.allowance -= float64(size)
	for _, each := range verdicts {
		if each.problem != nil {
			return each.problem
		}
	}
	return nil
}

func (r release) check(each submission) verdict {
	if len(each.pprof) > maxProfileBytes {
		return verdict{problem: invalid("profile of %d bytes, limit %d", len(each.pprof), maxProfileBytes)}
	}
	outcome := verdict{size: len(each.pprof)}
	for _, pair := range each.labels {
		outcome.size += len(pair.Name) + len(pair.Value)
	}
	parsed, err := profile.ParseUncompressed(each.pprof)
	if err != nil {
		outcome.problem = invalid("malformed profile: %v", err)
	} else if outcome.problem = checkProfile(parsed, time.Now()); outcome.problem == nil {
		outcome.profile, outcome.problem = r.store(each.labels, parsed)
	}
	return outcome
}

// file enters a profile in its series. Of two with one time, the older storage shows one, and the newer both until
// it compacts them.
func (t *tenant) file(taken *stored, limitsSeries bool) *refusal {
	count := len(t.series)
	for key := range taken.series {
		if t.series[key] == nil {
			count++
		}
	}
	if limitsSeries && count > maxSeries {
		return refuse(connect.CodeResourceExhausted, "more than %d active series", maxSeries)
	}
	millisecond := taken.TimeNanos / 1e6
	for key := range taken.series {
		if t.series[key] == nil {
			t.series[key] = map[int64]bool{}
		}
		if t.series[key][millisecond] {
			taken.losses = append(taken.losses, "two profiles in one millisecond: "+key)
		}
		t.series[key][millisecond] = true
	}
	return nil
}

func (r release) store(pairs []*typesv1.LabelPair, p *profile.Profile) (*stored, *refusal) {
	taken := &stored{
		Labels: map[string]string{}, TimeNanos: p.TimeNanos, DurationNanos: p.DurationNanos,
		Totals: make([]int64, len(p.SampleType)), Samples: []storedSample{},
		series: map[string]bool{}, labelSets: map[string]bool{},
	}
	for _, pair := range pairs {
		if problem := addLabel(taken.Labels, pair.Name, pair.Value); problem != nil {
			return nil, problem
		}
	}
	name := taken.Labels["__name__"]
	if !legalName.MatchString(name) {
		return nil, invalid("invalid or missing __name__ %q", name)
	}
	if taken.Labels["service_name"] == "" {
		taken.Labels["service_name"] = "unknown_service"
	}
	period := p.PeriodType
	for _, kind := range p.SampleType {
		parts := []string{name, kind.Type, kind.Unit, period.Type, period.Unit}
		taken.TypeIDs = append(taken.TypeIDs, strings.Join(parts, ":"))
		cumulative := kind.Type == "alloc_objects" || kind.Type == "alloc_space"
		if cumulative && taken.Labels["__delta__"] != "false" {
			taken.losses = append(taken.losses, kind.Type+" is taken as cumulative")
		}
	}
	for _, sample := range p.Sample {
		if problem := taken.add(sample, r.keepsTraceIDs); problem != nil {
			return nil, problem
		}
	}
	return taken, nil
}

func (s *stored) add(sample *profile.Sample, keepsTraceIDs bool) *refusal {
	kept := storedSample{Stack: []string{}, Labels: map[string]string{}, Values: sample.Value}
	splitting := map[string]string{}
	for name, values := range sample.Label {
		for _, value := range values {
			kept.Labels[name] = value
			if shape := sampleIDs[name]; shape == nil || (name == "trace_id" && !keepsTraceIDs) {
				splitting[name] = value
			} else if !shape.MatchString(value) {
				s.losses = append(s.losses, fmt.Sprintf("%s %q is not an ID", name, value))
			}
		}
	}
	for _, location := range sample.Location {
		for _, line := range location.Line {
			kept.Stack = append(kept.Stack, line.Function.Name)
		}
	}
	slices.Reverse(kept.Stack)
	if len(sample.Location) > maxFrames {
		s.losses = append(s.losses, fmt.Sprintf("a stack of %d frames is cut", len(sample.Location)))
	}
	for i, value := range sample.Value {
		s.Totals[i] += value
	}
	s.Samples = append(s.Samples, kept)
	return s.enterSeries(splitting)
}

// enterSeries notes the series that a sample with these labels of its own belongs to.
func (s *stored) enterSeries(own map[string]string) *refusal {
	key := fmt.Sprint(own)
	if s.labelSets[key] {
		return nil
	}
	s.labelSets[key] = true
	series := maps.Clone(s.Labels)
	for name, value := range own {
		if problem := addLabel(series, name, value); problem != nil {
			return problem
		}
	}
	for _, id := range s.TypeIDs {
		s.series[fmt.Sprint(id, series)] = true
	}
	return nil
}
