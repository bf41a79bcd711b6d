package main

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/google/pprof/profile"
	typesv1 "github.com/grafana/pyroscope/api/gen/proto/go/types/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	otlp "go.opentelemetry.io/proto/otlp/profiles/v1development"
	resource "go.opentelemetry.io/proto/otlp/resource/v1"
)

// labelText is empty for a value that does not become a label. The server does not read a value or a key that
// points into the string table.
func labelText(value *common.AnyValue) string {
	if items := value.GetArrayValue().GetValues(); len(items) == 1 {
		value = items[0]
	}
	if number, isInt := value.GetValue().(*common.AnyValue_IntValue); isInt {
		return strconv.FormatInt(number.IntValue, 10)
	}
	return value.GetStringValue()
}

// builder makes the pprof of one service's samples.
type builder struct {
	tables    *otlp.ProfilesDictionary
	pprof     profile.Profile
	name      string
	scale     int64
	locations map[int32]*profile.Location
	functions map[int32]*profile.Function
}

func newBuilder(tables *otlp.ProfilesDictionary, source *otlp.Profile) *builder {
	measure := func(kind *otlp.ValueType) *profile.ValueType {
		texts := tables.StringTable
		return &profile.ValueType{Type: texts[kind.GetTypeStrindex()], Unit: texts[kind.GetUnitStrindex()]}
	}
	kind, period := measure(source.SampleType), measure(source.PeriodType)
	b := &builder{
		tables: tables, scale: 1,
		locations: map[int32]*profile.Location{}, functions: map[int32]*profile.Function{},
	}
	b.pprof.SampleType, b.pprof.PeriodType = []*profile.ValueType{kind}, period
	b.pprof.TimeNanos, b.pprof.DurationNanos = int64(source.TimeUnixNano), int64(source.DurationNano)
	// With no period there is no name, and the profile is refused for that.
	periodID := ":"
	if source.Period != 0 {
		b.name, periodID = period.Type, period.Type+":"+period.Unit
	}
	switch kind.Type + ":" + kind.Unit + ":" + periodID {
	case "samples:count:cpu:nanoseconds":
		b.name, b.scale, b.pprof.SampleType[0] = "process_cpu", source.Period, period
	case "off_cpu:nanoseconds::":
		b.name = "off_cpu"
	}
	return b
}

func (b *builder) function(index int32) *profile.Function {
	if b.functions[index] == nil {
		source, texts := b.tables.FunctionTable[index], b.tables.StringTable
		b.functions[index] = &profile.Function{
			ID: uint64(len(b.functions) + 1), Name: texts[source.NameStrindex],
			SystemName: texts[source.SystemNameStrindex], Filename: texts[source.FilenameStrindex],
		}
		b.pprof.Function = append(b.pprof.Function, b.functions[index])
	}
	return b.functions[index]
}

func (b *builder) location(index int32) *profile.Location {
	if b.locations[index] == nil {
		source := b.tables.LocationTable[index]
		made := &profile.Location{ID: uint64(len(b.locations) + 1), Address: source.Address}
		for _, line := range source.Lines {
			made.Line = append(made.Line, profile.Line{Function: b.function(line.FunctionIndex), Line: line.Line})
		}
		b.locations[index] = made
		b.pprof.Location = append(b.pprof.Location, made)
	}
	return b.locations[index]
}

func (b *builder) add(source *otlp.Sample, labels map[string][]string) error {
	if len(source.Values) == 0 && len(source.TimestampsUnixNano) == 0 {
		return errors.New("sample value is required")
	}
	if len(source.Values) > 1 && b.name != "off_cpu" {
		return fmt.Errorf("sample values length mismatch %d 1", len(source.Values))
	}
	var total int64
	for _, value := range source.Values {
		total += value
	}
	if len(source.Values) == 0 {
		total = int64(len(source.TimestampsUnixNano))
	}
	sample := &profile.Sample{Value: []int64{total * b.scale}, Label: labels}
	for _, index := range b.tables.StackTable[source.StackIndex].LocationIndices {
		sample.Location = append(sample.Location, b.location(index))
	}
	b.pprof.Sample = append(b.pprof.Sample, sample)
	return nil
}

// sampleLabels also gives the sample's own service, which wins over its resource's.
func sampleLabels(tables *otlp.ProfilesDictionary, sample *otlp.Sample) (map[string][]string, string) {
	labels, service := map[string][]string{}, ""
	for _, index := range sample.AttributeIndices {
		attribute := tables.AttributeTable[index]
		key, text := tables.StringTable[attribute.KeyStrindex], labelText(attribute.Value)
		if key == "service.name" {
			service = text
		} else if text != "" {
			labels[key] = []string{text}
		}
	}
	if sample.LinkIndex != 0 {
		link := tables.LinkTable[sample.LinkIndex]
		labels["span_id"] = []string{hex.EncodeToString(link.SpanId)}
		labels["trace_id"] = []string{hex.EncodeToString(link.TraceId)}
	}
	return labels, service
}

func seriesLabels(name, service string, attributes []*common.KeyValue) []*typesv1.LabelPair {
	labels := []*typesv1.LabelPair{
		{Name: "__name__", Value: name}, {Name: "__delta__", Value: "false"}, {Name: "__otel__", Value: "true"},
	}
	for _, attribute := range attributes {
		if text := labelText(attribute.Value); text != "" {
			labels = append(labels, &typesv1.LabelPair{Name: attribute.Key, Value: text})
		}
		if attribute.Key == "service.name" {
			service = cmp.Or(service, labelText(attribute.Value))
		}
	}
	return append(labels, &typesv1.LabelPair{Name: "service_name", Value: cmp.Or(service, "unknown_service")})
}

func convert(
	tables *otlp.ProfilesDictionary, origin *resource.Resource, scope *common.InstrumentationScope, source *otlp.Profile,
) ([]submission, error) {
	builders := map[string]*builder{}
	for _, sample := range source.Samples {
		labels, service := sampleLabels(tables, sample)
		if builders[service] == nil {
			builders[service] = newBuilder(tables, source)
		}
		if err := builders[service].add(sample, labels); err != nil {
			return nil, err
		}
	}
	var submissions []submission
	attributes := slices.Concat(origin.GetAttributes(), scope.GetAttributes())
	for service, b := range builders {
		var pprof bytes.Buffer
		if err := b.pprof.WriteUncompressed(&pprof); err != nil {
			return nil, err
		}
		submissions = append(submissions, submission{seriesLabels(b.name, service, attributes), pprof.Bytes()})
	}
	return submissions, nil
}
