// Command pyroscope is a strict stand-in for the three ways into a Pyroscope server: the push API, /ingest with
// JFR, and OTLP. It has the server's default limits and timing, its Connect library and its JFR parser.
//
// GET /report lists what it accepted, what it refused, and what a real server would have lost silently.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"net/http"

	"github.com/grafana/pyroscope/api/gen/proto/go/push/v1/pushv1connect"
)

func (s *server) serveReport(response http.ResponseWriter, _ *http.Request) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	response.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(response).Encode(s.report); err != nil {
		log.Print(err)
	}
}

func main() {
	s := &server{
		tenants: map[string]*tenant{},
		report:  report{Accepted: []*stored{}, Refused: []*refusal{}, Losses: []string{}, Totals: map[string]int64{}},
	}
	address := flag.String("listen", "127.0.0.1:4040", "the address to listen on")
	version := flag.String("version", "2.2", "the release to behave as: 1.14, 1.21, 2.0 or 2.2")
	flag.BoolVar(&s.requireTenant, "require-tenant", false, "answer 401 without X-Scope-OrgID")
	flag.Float64Var(&s.limitScale, "limit-scale", 1, "multiplies the rate limit and the burst size")
	flag.BoolVar(&s.totalsOnly, "totals-only", false, "keep no profiles, and only add them up")
	flag.Parse()
	var known bool
	if s.release, known = releases[*version]; !known {
		log.Fatalf("unknown version %q", *version)
	}

	http.Handle(pushv1connect.NewPusherServiceHandler(s))
	http.HandleFunc("POST /ingest", s.serveIngest)
	http.HandleFunc("POST /v1development/profiles", s.serveOTLP)
	http.Handle("POST /opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export", newOTLPServer(s))
	http.HandleFunc("GET /report", s.serveReport)
	listener := http.Server{Addr: *address, Protocols: &http.Protocols{}}
	listener.Protocols.SetHTTP1(true)
	listener.Protocols.SetUnencryptedHTTP2(true)
	log.Fatal(listener.ListenAndServe())
}
