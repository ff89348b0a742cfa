package adapter

import (
	"reflect"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/host"
)

const (
	// maxStates bounds a controller's state labels. States are read from objects, where anyone may
	// have written anything.
	maxStates = 32
	// maxReported bounds the memory of faults that are reported once.
	maxReported = 1024
)

var (
	objectsMetric = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "settle_objects", Help: "Objects by their stored state.",
	}, []string{"controller", "state"})
	transitionsMetric = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "settle_transitions_total", Help: "Stored changes of state.",
	}, []string{"controller", "from", "to"})
	actionsMetric = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "settle_actions_total", Help: "Attempted actions by Go type and outcome: success, conflict or error.",
	}, []string{"controller", "action", "outcome"})
	passesMetric = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "settle_passes_total", Help: "Passes by outcome: steady (no live read and no write), active or error.",
	}, []string{"controller", "outcome"})
)

func init() {
	metrics.Registry.MustRegister(objectsMetric, transitionsMetric, actionsMetric, passesMetric)
}

// memory is what a reconciler keeps between passes, for metrics and back-off. Losing it is harmless.
type memory struct {
	name                   string
	steady, active, failed prometheus.Counter

	mu       sync.Mutex
	objects  map[client.ObjectKey]remembered
	states   map[statemachine.State]bool
	reported map[string]bool
}

type remembered struct {
	state    statemachine.State
	counted  bool // in the gauge, under state
	failures int
}

// summary is how a pass ended.
type summary struct {
	state                                 statemachine.State
	seen, absent, quiet, failed, conflict bool
}

func newMemory(name string) *memory {
	return &memory{
		name:     name,
		steady:   passesMetric.WithLabelValues(name, "steady"),
		active:   passesMetric.WithLabelValues(name, "active"),
		failed:   passesMetric.WithLabelValues(name, "error"),
		objects:  map[client.ObjectKey]remembered{},
		states:   map[statemachine.State]bool{},
		reported: map[string]bool{},
	}
}

// passed notes a pass, and returns how many in a row have failed or met a conflict.
func (m *memory) passed(key client.ObjectKey, s summary) int {
	switch {
	case s.failed:
		m.failed.Inc()
	case s.quiet:
		m.steady.Inc()
	default:
		m.active.Inc()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	old := m.objects[key]
	now := remembered{state: old.state, counted: old.counted}
	if s.failed || s.conflict {
		now.failures = old.failures + 1
	}
	if s.absent {
		now.state, now.counted = "", false
	} else if s.seen {
		now.state, now.counted = s.state, true
	}
	if now == old {
		return now.failures
	}
	if old.counted {
		objectsMetric.WithLabelValues(m.name, m.label(old.state)).Dec()
	}
	if now.counted {
		objectsMetric.WithLabelValues(m.name, m.label(now.state)).Inc()
	}
	if m.objects[key] = now; now == (remembered{}) {
		delete(m.objects, key)
	}
	return now.failures
}

func (m *memory) label(state statemachine.State) string {
	if !m.states[state] {
		if len(m.states) >= maxStates {
			return "other"
		}
		m.states[state] = true
	}
	return text.Cut(string(state), 63)
}

func (m *memory) transition(t host.Transition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	transitionsMetric.WithLabelValues(m.name, m.label(t.From), m.label(t.To)).Inc()
}

func (m *memory) action(o statemachine.Outcome) {
	outcome := "success"
	if o.Conflict() {
		outcome = "conflict"
	} else if o.Err != nil {
		outcome = "error"
	}
	actionsMetric.WithLabelValues(m.name, reflect.TypeOf(o.Action).String(), outcome).Inc()
}

// firstTime reports whether this process has yet to report the fault.
func (m *memory) firstTime(fault string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.reported[fault] {
		return false
	}
	if len(m.reported) >= maxReported {
		clear(m.reported)
	}
	m.reported[fault] = true
	return true
}
