package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"connectrpc.com/connect"
	pushv1 "github.com/grafana/pyroscope/api/gen/proto/go/push/v1"
	typesv1 "github.com/grafana/pyroscope/api/gen/proto/go/types/v1"
)

// release is what differs between versions of the server, each with its default storage.
type release struct {
	allOrNothing  bool          // A request is checked as a whole. From 1.15 on, each series is by itself.
	limitsSeries  bool          // The older storage has a limit on active series.
	flushInterval time.Duration // The newer storage answers only once it has flushed.
	keepsTraceIDs bool          // trace_id stays on its sample, and does not split the series.
}

var releases = map[string]release{
	"1.14": {allOrNothing: true, limitsSeries: true},
	"1.21": {limitsSeries: true},
	"2.0":  {flushInterval: 500 * time.Millisecond},
	"2.2":  {flushInterval: 500 * time.Millisecond, keepsTraceIDs: true},
}

type report struct {
	Accepted []*stored        `json:"accepted"`
	Refused  []*refusal       `json:"refused"`
	Losses   []string         `json:"losses"`
	Totals   map[string]int64 `json:"totals"` // By type ID. A profile that came twice counts twice.
	Requests int              `json:"requests"`
	Profiles int              `json:"profiles"`
	Series   int              `json:"series"`
}

type server struct {
	release
	requireTenant, totalsOnly bool
	limitScale                float64

	mutex   sync.Mutex
	tenants map[string]*tenant
	report  report
}

// submission is one uncompressed pprof with its labels. Every route turns its request into these.
type submission struct {
	labels []*typesv1.LabelPair
	pprof  []byte
}

// verdict is what checking a submission came to, apart from the limits of its tenant.
type verdict struct {
	size    int
	profile *stored
	problem *refusal
}

func (s *server) refused(problem *refusal) *refusal {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.report.Refused = append(s.report.Refused, problem)
	return problem
}

// distribute answers for one request. Its error joins those of all the series that failed.
func (s *server) distribute(header http.Header, submissions []submission) error {
	if header.Get("X-Scope-OrgID") == "" && s.requireTenant {
		return s.refused(refuse(connect.CodeUnauthenticated, "no org id")).coded()
	}
	if len(submissions) == 0 {
		return s.refused(invalid("no profiles received")).coded()
	}
	verdicts := make([]verdict, len(submissions))
	for i, each := range submissions {
		verdicts[i] = s.check(each)
	}
	taken, err := s.take(header, verdicts)
	// A series holds one of the request's places until it is flushed.
	for ; taken > 0 && s.flushInterval > 0; taken -= maxConcurrentSeries {
		time.Sleep(time.Until(time.Now().Truncate(s.flushInterval).Add(s.flushInterval)))
	}
	return err
}

func (s *server) take(header http.Header, verdicts []verdict) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.report.Requests++
	name := header.Get("X-Scope-OrgID")
	if s.tenants[name] == nil {
		s.tenants[name] = newTenant(s.limitScale)
	}
	owner := s.tenants[name]
	if s.allOrNothing {
		if problem := owner.admitTogether(verdicts); problem != nil {
			s.report.Refused = append(s.report.Refused, problem)
			return 0, problem.coded()
		}
	}
	var failures []error
	// The server works on all the series at once, so any of them may meet the rate limit.
	for _, index := range rand.Perm(len(verdicts)) {
		var problem *refusal
		if !s.allOrNothing {
			problem = owner.admitTogether(verdicts[index : index+1])
		}
		if problem == nil {
			problem = s.keep(header, owner, verdicts[index].profile)
		}
		if problem != nil {
			s.report.Refused = append(s.report.Refused, problem)
			failures = append(failures, fmt.Errorf("push series with index %d failed: %w", index, problem.coded()))
		}
	}
	return len(verdicts) - len(failures), errors.Join(failures...)
}

func (s *server) keep(header http.Header, owner *tenant, profile *stored) *refusal {
	known := len(owner.series)
	if problem := owner.file(profile, s.limitsSeries); problem != nil {
		return problem
	}
	s.report.Series += len(owner.series) - known
	s.report.Profiles++
	s.report.Losses = append(s.report.Losses, profile.losses...)
	for i, id := range profile.TypeIDs {
		s.report.Totals[id] += profile.Totals[i]
	}
	if !s.totalsOnly {
		profile.Tenant, profile.Authorization = header.Get("X-Scope-OrgID"), header.Get("Authorization")
		s.report.Accepted = append(s.report.Accepted, profile)
	}
	return nil
}

// Push leaves the wording of its error to Connect, as the server does. Of joined errors, Connect sends only the
// first that has a code, so the client does not learn which series failed.
func (s *server) Push(
	_ context.Context, request *connect.Request[pushv1.PushRequest],
) (*connect.Response[pushv1.PushResponse], error) {
	var submissions []submission
	for _, series := range request.Msg.Series {
		for _, sample := range series.Samples {
			plain, err := inflate(sample.RawProfile)
			if err != nil {
				return nil, s.refused(invalid("malformed profile: %v", err)).coded()
			}
			submissions = append(submissions, submission{series.Labels, plain})
		}
	}
	if err := s.distribute(request.Header(), submissions); err != nil {
		return nil, err
	}
	return connect.NewResponse(&pushv1.PushResponse{}), nil
}
