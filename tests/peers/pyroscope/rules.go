package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"connectrpc.com/connect"
	"github.com/google/pprof/profile"
)

// Pyroscope's default limits.
const (
	bytesPerSecond  = 4 << 20
	burstBytes      = 2 << 20
	maxProfileBytes = 4 << 20
	maxSamples      = 16000
	maxSampleLabels = 100
	maxSeriesLabels = 30
	maxNameBytes    = 1024
	maxValueBytes   = 2048
	maxFrames       = 1000
	maxSeries       = 5000
	maxAge          = time.Hour
	maxAhead        = 10 * time.Minute

	maxConcurrentSeries = 256
	defaultSampleRate   = 100
)

// Servers before 2.0 take only these label names, and turn dots into underscores.
var legalName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)

// The only labels that stay on a sample, and trace_id only from 2.1 on. Any other splits the series.
var sampleIDs = map[string]*regexp.Regexp{
	"span_id":    regexp.MustCompile(`^[0-9a-f]{16}$`),
	"profile_id": regexp.MustCompile(`^[0-9a-f]{16}$`),
	"trace_id":   regexp.MustCompile(`^[0-9a-f]{32}$`),
}

var statuses = map[connect.Code]int{
	connect.CodeInvalidArgument:   http.StatusBadRequest,
	connect.CodeUnauthenticated:   http.StatusUnauthorized,
	connect.CodeResourceExhausted: http.StatusTooManyRequests,
}

// refusal says why a series, or a whole request, was not taken.
type refusal struct {
	Status  int    `json:"status"`
	Message string `json:"message"`

	code connect.Code
}

func (r *refusal) coded() error {
	return connect.NewError(r.code, errors.New(r.Message))
}

func refuse(code connect.Code, format string, arguments ...any) *refusal {
	return &refusal{statuses[code], fmt.Sprintf(format, arguments...), code}
}

func invalid(format string, arguments ...any) *refusal {
	return refuse(connect.CodeInvalidArgument, format, arguments...)
}

func isGzipped(raw []byte) bool {
	return bytes.HasPrefix(raw, []byte{0x1f, 0x8b})
}

func inflate(raw []byte) ([]byte, error) {
	if !isGzipped(raw) {
		return raw, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(raw))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

func addLabel(labels map[string]string, name, value string) *refusal {
	// The OTLP route itself sends both service.name and service_name. The newer servers count each.
	if name != "service.name" {
		name = strings.ReplaceAll(name, ".", "_")
	}
	_, taken := labels[name]
	switch {
	case !legalName.MatchString(name) && name != "service.name":
		return invalid("invalid label name %q", name)
	case len(name) > maxNameBytes:
		return invalid("label name too long: %d bytes", len(name))
	case len(value) > maxValueBytes:
		return invalid("label value too long: %s has %d bytes", name, len(value))
	case !utf8.ValidString(value):
		return invalid("label %s: invalid UTF-8", name)
	case taken:
		return invalid("duplicate label name %q", name)
	case len(labels) == maxSeriesLabels:
		return invalid("more than %d label names in a series", maxSeriesLabels)
	}
	labels[name] = value
	return nil
}

func checkProfile(p *profile.Profile, now time.Time) *refusal {
	if err := p.CheckValid(); err != nil {
		return invalid("malformed profile: %v", err)
	}
	if len(p.Sample) > maxSamples {
		return invalid("%d samples in a profile, limit %d", len(p.Sample), maxSamples)
	}
	if age := now.Sub(time.Unix(0, p.TimeNanos)); age > maxAge || age < -maxAhead {
		return invalid("profile is outside of the ingestion window: %v old", age)
	}
	texts := append([]string{}, p.Comments...)
	for _, kind := range p.SampleType {
		if strings.Contains(kind.Type, "-") {
			return invalid("sample type %q contains -", kind.Type)
		}
		texts = append(texts, kind.Type, kind.Unit)
	}
	for _, function := range p.Function {
		texts = append(texts, function.Name, function.SystemName, function.Filename)
	}
	for _, mapping := range p.Mapping {
		texts = append(texts, mapping.File, mapping.BuildID)
	}
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return invalid("invalid UTF-8 in %q", text)
		}
	}
	for _, sample := range p.Sample {
		if count := len(sample.Label) + len(sample.NumLabel); count > maxSampleLabels {
			return invalid("%d labels on a sample, limit %d", count, maxSampleLabels)
		}
	}
	return nil
}
