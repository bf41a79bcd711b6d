package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"connectrpc.com/connect"
	jfr "github.com/grafana/jfr-parser/pprof"
	jfrlabels "github.com/grafana/jfr-parser/pprof/pyroscope"
)

// parseTime tells seconds from milliseconds, microseconds and nanoseconds by the number of digits.
func parseTime(text string) time.Time {
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return time.Now()
	}
	unit := map[int]time.Duration{13: time.Millisecond, 16: time.Microsecond, 19: time.Nanosecond}[len(text)]
	if unit == 0 {
		unit = time.Second
	}
	return time.Unix(0, number*int64(unit))
}

// parseName reads app{key=value,key=value}.
func parseName(name string) (string, map[string]string) {
	application, list, _ := strings.Cut(strings.TrimSuffix(name, "}"), "{")
	labels := map[string]string{}
	for pair := range strings.SplitSeq(list, ",") {
		if key, value, found := strings.Cut(pair, "="); found {
			labels[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	return strings.TrimSpace(application), labels
}

// formPart gives nil for a part that is absent. The limit on size holds only for a part that is gzipped.
func formPart(request *http.Request, name string) ([]byte, error) {
	file, _, err := request.FormFile(name)
	if errors.Is(err, http.ErrMissingFile) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	raw, err := io.ReadAll(file)
	if err != nil || !isGzipped(raw) {
		return raw, err
	}
	plain, err := inflate(raw)
	if len(plain) > maxProfileBytes {
		return nil, fmt.Errorf("%s: decompressed size exceeds maximum allowed size of %d bytes", name, maxProfileBytes)
	}
	return plain, err
}

func readRecording(request *http.Request) ([]byte, *jfr.LabelsSnapshot, error) {
	snapshot := &jfr.LabelsSnapshot{}
	if !strings.Contains(request.Header.Get("Content-Type"), "multipart/form-data") {
		recording, err := io.ReadAll(request.Body)
		return recording, snapshot, err
	}
	recording, err := formPart(request, "jfr")
	if err != nil {
		return nil, nil, err
	}
	if recording == nil {
		return nil, nil, errors.New("jfr field is required")
	}
	labels, err := formPart(request, "labels")
	if err != nil {
		return nil, nil, err
	}
	return recording, snapshot, snapshot.UnmarshalVT(labels)
}

func parseRecording(request *http.Request) ([]submission, error) {
	query := request.URL.Query()
	if query.Get("format") != "jfr" {
		return nil, errors.New("this stand-in takes only format=jfr")
	}
	recording, snapshot, err := readRecording(request)
	if err != nil {
		return nil, err
	}
	input := jfr.ParseInput{StartTime: parseTime(query.Get("from")), EndTime: parseTime(query.Get("until"))}
	if input.SampleRate, err = strconv.ParseInt(query.Get("sampleRate"), 10, 32); err != nil || input.SampleRate < 0 {
		input.SampleRate = defaultSampleRate
	}
	parsed, err := jfr.ParseJFR(recording, &input, snapshot)
	if err != nil {
		return nil, err
	}
	application, labels := parseName(query.Get("name"))
	var submissions []submission
	for _, each := range parsed.Profiles {
		pprof, err := each.Profile.MarshalVT()
		if err != nil {
			return nil, err
		}
		pairs := jfrlabels.Labels(labels, parsed.JFREvent, each.Metric, application, query.Get("spyName"))
		submissions = append(submissions, submission{pairs, pprof})
	}
	return submissions, nil
}

func (s *server) serveIngest(response http.ResponseWriter, request *http.Request) {
	submissions, err := parseRecording(request)
	if err != nil {
		s.refused(&refusal{Status: http.StatusUnprocessableEntity, Message: err.Error()})
	} else if len(submissions) > 0 {
		err = s.distribute(request.Header, submissions)
	}
	if connect.CodeOf(err) == connect.CodeResourceExhausted {
		http.Error(response, err.Error(), http.StatusTooManyRequests)
	} else if err != nil {
		http.Error(response, err.Error(), http.StatusUnprocessableEntity)
	}
}
