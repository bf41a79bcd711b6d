package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"sync"

	// Faster than the standard library's.
	"github.com/klauspost/compress/gzip"
)

var (
	client  = http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 100}}
	readers = sync.Pool{New: func() any { return new(gzip.Reader) }}
	writers = sync.Pool{New: func() any {
		writer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
		return writer
	}}
)

func inflate(body io.Reader) ([]byte, error) {
	reader := readers.Get().(*gzip.Reader)
	defer readers.Put(reader)
	if err := reader.Reset(body); err != nil {
		return nil, err
	}
	plain := bytes.NewBuffer(make([]byte, 0, 300_000))
	_, err := plain.ReadFrom(reader)
	return plain.Bytes(), err
}

func forward(url string, profile []byte) error {
	var packed bytes.Buffer
	writer := writers.Get().(*gzip.Writer)
	defer writers.Put(writer)
	writer.Reset(&packed)
	if _, err := writer.Write(profile); err != nil {
		return err
	}
	if err := writer.Close(); err != nil {
		return err
	}
	reply, err := client.Post(url, "application/octet-stream", &packed)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("the backend answered %s", reply.Status)
	}
	return nil
}

// serve does the gateway's job with Pyroscope's parser: gzipped chunks in, gzipped pprof out.
func serve(address, sinkURL string) error {
	return http.ListenAndServe(address, http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		recording, err := inflate(request.Body)
		var profiles [][]byte
		if err == nil {
			_, profiles, err = transcode(recording)
		}
		for i := 0; err == nil && i < len(profiles); i++ {
			err = forward(sinkURL, profiles[i])
		}
		if err != nil {
			http.Error(reply, err.Error(), http.StatusBadRequest)
		}
	}))
}
