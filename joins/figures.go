package joins

import (
	"context"
	"time"

	"github.com/eqfs/eqfs/fs"
	"github.com/eqfs/eqfs/internal/stat"
	"github.com/eqfs/eqfs/joins/internal/query"
)

var figures = stat.Table[query.Status]{Name: "query", Figures: []stat.Figure[query.Status]{
	stat.Whole("intervals", "Index intervals that the query is cut into.", func(s query.Status) int64 { return s.Intervals }),
	stat.Whole("intervals_done", "Intervals that have been through every table.", func(s query.Status) int64 { return s.Done }),
	stat.Whole("rows", "Rows of the result so far.", func(s query.Status) int64 { return s.Rows }),
	{Name: "elapsed", Unit: "seconds", Help: "Time from the query's start up to its end.", Value: func(s query.Status) float64 {
		if s.State.Active() {
			s.Ended = time.Now()
		}
		return stat.Seconds(s.Ended.Sub(s.Started))
	}},
	stat.Whole("tokens_sent", "Tokens passed from one table to the next.", func(s query.Status) int64 { return s.Sent }),
	stat.Whole("tokens_killed", "Tokens that found no match.", func(s query.Status) int64 { return s.Killed }),
	stat.Whole("bytes_moved", "Bytes of tokens and rows that went from one node to another.", func(s query.Status) int64 { return s.Bytes }),
	stat.Whole("no_position", "Rows that match nothing, since they have no position.", func(s query.Status) int64 { return s.NoPosition }),
	stat.Whole("no_error", "Rows that match nothing under CHI2, since they have no positive error.", func(s query.Status) int64 { return s.NoError }),
}}

// recent gives the queries that are among the metrics.
func (s *joins) recent() map[string]query.Status {
	recent := map[string]query.Status{}
	for _, q := range s.Queries() {
		if status := q.Status(); status.State.Active() || time.Since(status.Ended) < 5*time.Minute {
			recent[q.Name()] = status
		}
	}
	return recent
}

func (q queryOf) status(context.Context) ([]fs.Field, error) {
	s := q.Status()
	fields := append([]fs.Field{fs.String("state", string(s.State))}, figures.Fields(s)...)
	if s.Controller != "" {
		fields = append(fields, fs.String("controller", s.Controller))
	}
	if !s.Started.IsZero() {
		fields = append(fields, fs.Time("started", s.Started))
	}
	if !s.Ended.IsZero() {
		fields = append(fields, fs.Time("ended", s.Ended))
	}
	if s.Failure != nil {
		fields = append(fields, fs.String("error", s.Failure.Sentence))
	}
	return fields, nil
}
