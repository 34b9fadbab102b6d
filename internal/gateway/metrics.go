package gateway

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

var (
	readyMetric  = prometheus.NewDesc("latchkey_gateway_ready", "Whether this replica can answer logins.", nil, nil)
	issuerMetric = prometheus.NewDesc("latchkey_gateway_issuer_up", "Whether the last fetch of an issuer's keys succeeded.", []string{"issuer"}, nil)
	expiryMetric = prometheus.NewDesc("latchkey_gateway_certificate_expiration_timestamp_seconds", "When the serving certificate expires.", nil, nil)
)

// metrics name no access, so their number does not grow with those, and they give none away.
type metrics struct {
	logins   *prometheus.CounterVec
	duration prometheus.Histogram
}

func newMetrics() *metrics {
	m := &metrics{
		logins: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "latchkey_gateway_logins_total", Help: "Requests for a token."}, []string{"result"}),
		duration: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "latchkey_gateway_login_duration_seconds", Help: "How long a login that was granted took.",
		}),
	}
	// A series that starts at 1 shows no increase.
	for _, result := range []string{granted, refused.result, limited.result, failed.result} {
		m.logins.WithLabelValues(result)
	}
	return m
}

func (m *metrics) observe(result string, took time.Duration) {
	if m.logins.WithLabelValues(result).Inc(); result == granted {
		m.duration.Observe(took.Seconds())
	}
}

func (m *metrics) handler(s *server) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.logins, m.duration, prometheus.CollectorFunc(s.collect),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func (s *server) collect(into chan<- prometheus.Metric) {
	flag := map[bool]float64{true: 1}
	into <- prometheus.MustNewConstMetric(readyMetric, prometheus.GaugeValue, flag[s.ready() == nil])
	if setup := s.mirror.setup(); setup != nil {
		for issuer, up := range setup.Reachable() {
			into <- prometheus.MustNewConstMetric(issuerMetric, prometheus.GaugeValue, flag[up], issuer)
		}
	}
	if current := s.certificate.current.Load(); current != nil {
		into <- prometheus.MustNewConstMetric(expiryMetric, prometheus.GaugeValue, float64(current.Leaf.NotAfter.Unix()))
	}
}
