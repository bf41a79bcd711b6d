package main

import (
	"context"
	"io"
	"net/http"

	"connectrpc.com/connect"
	collector "go.opentelemetry.io/proto/otlp/collector/profiles/v1development"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	_ "google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

type otlpService struct {
	collector.UnimplementedProfilesServiceServer
	server *server
}

func newOTLPServer(s *server) *grpc.Server {
	listener := grpc.NewServer()
	collector.RegisterProfilesServiceServer(listener, otlpService{server: s})
	return listener
}

// export fails as a whole if one profile cannot be converted.
func (s *server) export(header http.Header, request *collector.ExportProfilesServiceRequest) error {
	var submissions []submission
	for _, group := range request.ResourceProfiles {
		for _, scope := range group.ScopeProfiles {
			for _, source := range scope.Profiles {
				converted, err := convert(request.Dictionary, group.Resource, scope.Scope, source)
				if err != nil {
					return s.refused(invalid("failed to convert otel profile: %v", err)).coded()
				}
				submissions = append(submissions, converted...)
			}
		}
	}
	return s.distribute(header, submissions)
}

func (o otlpService) Export(
	ctx context.Context, request *collector.ExportProfilesServiceRequest,
) (*collector.ExportProfilesServiceResponse, error) {
	header := http.Header{}
	for _, name := range metadata.ValueFromIncomingContext(ctx, "x-scope-orgid") {
		header.Set("X-Scope-OrgID", name)
	}
	if err := o.server.export(header, request); err != nil {
		return nil, status.Error(codes.Code(connect.CodeOf(err)), err.Error())
	}
	return &collector.ExportProfilesServiceResponse{}, nil
}

func (s *server) serveOTLP(response http.ResponseWriter, request *http.Request) {
	export := &collector.ExportProfilesServiceRequest{}
	body, err := io.ReadAll(request.Body)
	if err == nil && request.Header.Get("Content-Encoding") == "gzip" {
		body, err = inflate(body)
	}
	if err == nil {
		err = proto.Unmarshal(body, export)
	}
	if err != nil {
		err = s.refused(invalid("failed to parse protobuf request: %v", err)).coded()
	} else {
		err = s.export(request.Header, export)
	}
	if err != nil {
		http.Error(response, err.Error(), statuses[connect.CodeOf(err)])
		return
	}
	response.Header().Set("Content-Type", "application/x-protobuf")
}
