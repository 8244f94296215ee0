package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/weft-gpu/weft/examples/internal/rows"
	"github.com/weft-gpu/weft/examples/options/montecarlo"
)

const columnsHelp = `A file's first row names its columns: kind, spot, strike, years, rate and volatility,
and if needed name, dividend, dates and barrier. A kind is call or put, with asian or knock-out before it if so.`

var (
	required = []string{"kind", "spot", "strike", "years", "rate", "volatility"}
	optional = []string{"name", "dividend", "dates", "barrier"}
	shares   = []string{"rate", "volatility", "dividend"} // which may be percentages
	synonyms = map[string]string{
		"type": "kind", "id": "name", "expiry": "years", "maturity": "years", "vol": "volatility", "sigma": "volatility", "yield": "dividend",
	}
	styleNames = []string{montecarlo.European: "european", montecarlo.Asian: "asian", montecarlo.KnockOut: "knock-out"}
)

type list struct {
	names     []string
	contracts []montecarlo.Contract
}

// A header says where each column is.
type header struct {
	at      map[string]int
	width   int
	unknown []string
}

func readContracts(path string) (*list, error) {
	l := new(list)
	var h *header
	doubted := false
	err := rows.Each(path, func(r rows.Row) (err error) {
		if h == nil {
			h, err = headerOf(r)
			return err
		}
		if cut := h.cutPercentage(r); cut != "" && !doubted {
			doubted = true
			log.Printf("%s:%d: %s is taken for two fields; if it is one number, write it with a point", path, r.Line, cut)
		}
		c, err := h.contract(r)
		l.contracts = append(l.contracts, c)
		l.names = append(l.names, cmp.Or(h.text(r, "name"), fmt.Sprint(len(l.contracts))))
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case h == nil:
		return nil, fmt.Errorf("%s has no row that names the columns %s", path, strings.Join(required, ", "))
	case l.contracts == nil:
		return nil, fmt.Errorf("%s has no contracts", path)
	case h.unknown != nil:
		log.Printf("%s: ignoring the columns %q", path, h.unknown)
	}
	return l, nil
}

// headerOf returns nil for a title above the header.
func headerOf(r rows.Row) (*header, error) {
	h := &header{at: map[string]int{}, width: len(r.Fields)}
	for i, field := range r.Fields {
		name := strings.ToLower(field)
		name = cmp.Or(synonyms[name], name)
		if _, again := h.at[name]; again {
			return nil, fmt.Errorf("two columns give the %s", name)
		}
		if slices.Contains(required, name) || slices.Contains(optional, name) {
			h.at[name] = i
		} else if field != "" {
			h.unknown = append(h.unknown, field)
		}
	}
	if len(h.at) < 3 {
		return nil, nil
	}
	for _, name := range required {
		if _, ok := h.at[name]; !ok {
			return nil, fmt.Errorf("no column is named %s", name)
		}
	}
	return h, nil
}

func (h *header) text(r rows.Row, name string) string {
	if i, ok := h.at[name]; ok && i < len(r.Fields) {
		return r.Fields[i]
	}
	return ""
}

var commaPercentage = regexp.MustCompile(`^-?\d+,\d+ ?%$`)

// cutPercentage returns two fields that may be one, such as 2,5% between commas, which would shift the later columns.
func (h *header) cutPercentage(r rows.Row) string {
	for _, name := range shares {
		if i, ok := h.at[name]; ok && r.Separator == ',' && i+1 < len(r.Fields) {
			if both := r.Fields[i] + "," + r.Fields[i+1]; commaPercentage.MatchString(both) {
				return both
			}
		}
	}
	return ""
}

// number gives 0 for an optional column that is empty.
func (h *header) number(r rows.Row, name string) (float64, error) {
	text := h.text(r, name)
	switch {
	case text == "" && slices.Contains(required, name):
		return 0, fmt.Errorf("the %s is missing", name)
	case text == "":
		return 0, nil
	}
	scale := 1.0
	if digits, ok := strings.CutSuffix(text, "%"); ok && slices.Contains(shares, name) {
		r.Fields[h.at[name]], scale = strings.TrimSpace(digits), 100
	}
	x, err := r.Number(h.at[name])
	return x / scale, err
}

func (h *header) contract(r rows.Row) (c montecarlo.Contract, err error) {
	if len(r.Fields) > h.width {
		return c, fmt.Errorf("the row has %d fields, and only %d columns have names", len(r.Fields), h.width)
	}
	if c, err = parseKind(h.text(r, "kind")); err != nil {
		return c, err
	}
	var dates float64
	terms := map[string]*float64{
		"spot": &c.Spot, "strike": &c.Strike, "years": &c.Years, "rate": &c.Rate, "volatility": &c.Volatility,
		"dividend": &c.Dividend, "barrier": &c.Barrier, "dates": &dates,
	}
	for _, name := range slices.Sorted(maps.Keys(terms)) {
		if *terms[name], err = h.number(r, name); err != nil {
			return c, err
		}
	}
	switch {
	case dates != math.Trunc(dates) || dates < 0 || dates > montecarlo.MostDates:
		return c, fmt.Errorf("it has %v dates, which must be a whole number up to %d", dates, montecarlo.MostDates)
	case c.Barrier != 0 && c.Style != montecarlo.KnockOut:
		return c, errors.New("it has a barrier, so its kind must be knock-out call or knock-out put")
	}
	c.Dates = int(dates)
	return c, c.Check()
}

func kindOf(c montecarlo.Contract) string {
	if c.Put {
		return styleNames[c.Style] + " put"
	}
	return styleNames[c.Style] + " call"
}

// parseKind ignores case, and what stands between the words.
func parseKind(text string) (montecarlo.Contract, error) {
	letters := strings.NewReplacer(" ", "", "-", "", "_", "").Replace
	kind := letters(strings.ToLower(text))
	for style := range styleNames {
		for _, put := range []bool{false, true} {
			c := montecarlo.Contract{Style: montecarlo.Style(style), Put: put}
			if name := letters(kindOf(c)); kind == name || "european"+kind == name {
				return c, nil
			}
		}
	}
	return montecarlo.Contract{}, fmt.Errorf("the kind is %.40q, and must be call or put, alone or after asian or knock-out", text)
}
