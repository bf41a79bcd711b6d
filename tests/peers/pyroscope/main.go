// Command pyroscope is a strict stand-in for a Pyroscope server's push API, with its default limits.
//
// GET /report lists what it accepted, what it refused, and what a real server would have lost silently.
package main

import (
	"compress/gzip"
	"encoding/json"
	"flag"
	"io"
	"log"
	"net/http"
	"sync"
	"time"

	pushv1 "github.com/grafana/pyroscope/api/gen/proto/go/push/v1"
	"google.golang.org/protobuf/proto"
)

type report struct {
	Accepted []*stored  `json:"accepted"`
	Refused  []*refusal `json:"refused"`
	Losses   []string   `json:"losses"`
}

type server struct {
	requireTenant bool

	mutex   sync.Mutex
	tenants map[string]*tenant
	report  report
}

func decode(request *http.Request) (*pushv1.PushRequest, *refusal) {
	if kind := request.Header.Get("Content-Type"); kind != "application/proto" {
		return nil, refuse(http.StatusUnsupportedMediaType, "unsupported content type %q", kind)
	}
	var body io.Reader = request.Body
	switch encoding := request.Header.Get("Content-Encoding"); encoding {
	case "", "identity":
	case "gzip":
		unzipped, err := gzip.NewReader(body)
		if err != nil {
			return nil, invalid("body: %v", err)
		}
		body = unzipped
	default:
		return nil, refuse(http.StatusNotImplemented, "unknown compression %q", encoding)
	}
	data, err := io.ReadAll(body)
	push := &pushv1.PushRequest{}
	if err == nil {
		err = proto.Unmarshal(data, push)
	}
	if err != nil {
		return nil, invalid("body: %v", err)
	}
	return push, nil
}

// ingest takes the profiles of a request one by one, and returns the last refusal.
func (s *server) ingest(request *http.Request) *refusal {
	push, problem := decode(request)
	if problem != nil {
		return problem
	}
	name := request.Header.Get("X-Scope-OrgID")
	if name == "" && s.requireTenant {
		return refuse(http.StatusUnauthorized, "no org id")
	}
	if s.tenants[name] == nil {
		s.tenants[name] = newTenant(time.Now())
	}
	profiles := 0
	for _, series := range push.Series {
		for _, sample := range series.Samples {
			profiles++
			taken, refused := s.tenants[name].take(series.Labels, sample.RawProfile, time.Now())
			if refused != nil {
				problem = refused
				continue
			}
			taken.Tenant, taken.Authorization = name, request.Header.Get("Authorization")
			s.report.Accepted = append(s.report.Accepted, taken)
			s.report.Losses = append(s.report.Losses, taken.losses...)
		}
	}
	if profiles == 0 {
		return invalid("no profiles received")
	}
	return problem
}

func writeJSON(response http.ResponseWriter, status int, value any) {
	response.Header().Set("Content-Type", "application/json")
	response.WriteHeader(status)
	if err := json.NewEncoder(response).Encode(value); err != nil {
		log.Print(err)
	}
}

func (s *server) servePush(response http.ResponseWriter, request *http.Request) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if problem := s.ingest(request); problem != nil {
		s.report.Refused = append(s.report.Refused, problem)
		writeJSON(response, problem.Status, problem)
		return
	}
	response.Header().Set("Content-Type", "application/proto")
}

func (s *server) serveReport(response http.ResponseWriter, _ *http.Request) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	writeJSON(response, http.StatusOK, s.report)
}

func main() {
	s := &server{
		tenants: map[string]*tenant{},
		report:  report{Accepted: []*stored{}, Refused: []*refusal{}, Losses: []string{}},
	}
	address := flag.String("listen", "127.0.0.1:4040", "the address to listen on")
	flag.BoolVar(&s.requireTenant, "require-tenant", false, "answer 401 without X-Scope-OrgID")
	flag.Parse()
	http.HandleFunc("POST /push.v1.PusherService/Push", s.servePush)
	http.HandleFunc("GET /report", s.serveReport)
	log.Fatal(http.ListenAndServe(*address, nil))
}
