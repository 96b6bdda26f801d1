// Package web sends the requests of net/http through the host. Importing it is enough.
package web

import (
	"bytes"
	"fmt"
	"io"
	"net/http"

	"local/plugin/cofferdam"
)

// Transport is for a client that does not use http.DefaultTransport.
type Transport struct{}

func init() { http.DefaultTransport = Transport{} }

// RoundTrip sends one request to a claimed host.
func (Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	var body []byte
	if request.Body != nil {
		defer request.Body.Close()
		var err error
		if body, err = io.ReadAll(request.Body); err != nil {
			return nil, err
		}
	}
	var headers []cofferdam.Header
	for name, values := range request.Header {
		for _, value := range values {
			headers = append(headers, cofferdam.Header{Name: name, Value: value})
		}
	}
	answer, err := cofferdam.Request(request.Method, request.URL.String(), headers, body)
	if err != nil {
		return nil, err
	}
	status := int(answer.Status)
	response := &http.Response{
		Status: fmt.Sprint(status, " ", http.StatusText(status)), StatusCode: status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header{}, Request: request,
		Body: io.NopCloser(bytes.NewReader(answer.Body)), ContentLength: int64(len(answer.Body)),
	}
	for _, header := range answer.Headers {
		response.Header.Add(header.Name, header.Value)
	}
	return response, nil
}
