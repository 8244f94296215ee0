package main

import (
	"math"
	"strings"
	"testing"

	"github.com/weft-gpu/weft/examples/internal/command/commandtest"
)

func TestMain(m *testing.M) { commandtest.Main(m, main) }

const clean = `name,kind,spot,strike,years,rate,volatility,dates,barrier
plain,call,42,40,0.5,0.1,0.2
mean,asian put,42,40,0.5,0.1,0.2,12
limited,knock-out call,42,40,0.5,0.1,0.2,12,50
`

func TestPricesAFile(t *testing.T) {
	sh := commandtest.OnCPU(t)
	sh.Write("clean.csv", clean)
	out := sh.Run("-paths", "100000", "-o", "prices.csv", "clean.csv")
	if got := commandtest.Number(t, out, "plain"); !(math.Abs(got-4.7594) < 0.05) || !strings.Contains(out, "4.759422") {
		t.Errorf("want a price near 4.759422, and that beside it:\n%s", out)
	}
	if got := sh.Read("prices.csv"); !strings.Contains(got, "\nlimited,knock-out call,") || strings.Count(got, "\n") != 4 {
		t.Errorf("the file has:\n%s", got)
	}

	sh.Write("saved.csv", "\ufeffMy book\r\n\r\n# as of Friday\r\nType;ID;Spot;Strike;Expiry;Vol;Rate;Desk;Dates;Barrier\r\n"+
		"Call;plain;42;40;0,5;20%;10%;A;;\r\nAsian_Put;mean;42;40;0,5;20 %;0,1;A;12;\r\n\"KnockOut Call\";limited;42;40;0,5;0,2;0,1;B;12;50\r\n;;;;;;;;;\r\n")
	if got := sh.Run("-paths", "100000", "saved.csv"); got != out {
		t.Errorf("a spreadsheet's file gives\n%s\nand the clean one\n%s", got, out)
	}
	if sh.Run("-paths", "100000", "-seed", "2", "clean.csv") == out {
		t.Error("another seed gives the same prices")
	}
	if out := sh.Run("-paths", "1000"); !strings.Contains(out, "asian call") {
		t.Errorf("without a file:\n%s", out)
	}
}

func TestBadInput(t *testing.T) {
	sh := commandtest.OnCPU(t)
	for want, change := range map[string][2]string{
		"bad.csv:1: no column is named strike": {"strike", "stryke"},
		"two columns give the years":           {"dates", "expiry"},
		"has no row that names the columns":    {"name,kind,spot,strike,years,rate,volatility,dates,barrier", ""},
		`:2: the kind is "american call"`:      {",call", ",american call"},
		":2: the rate is 10":                   {"0.1", "10"},
		":2: the volatility is 20":             {"0.2", "20"},
		":2: the volatility is missing":        {",0.2", ""},
		":2: the spot is -42":                  {"42", "-42"},
		`:2: "NaN" in column 3`:                {"42", "NaN"},
		`:2: "40%" in column 4`:                {"40", "40%"},
		":3: it has 0 dates":                   {",12", ""},
		":3: it has 1e+30 dates":               {",12", ",1e30"},
		":3: it has a barrier":                 {",12", ",12,50"},
		":4: the barrier is 0":                 {",50", ""},
		":4: the row has 10 fields":            {",50", ",50,1"},
	} {
		sh.Write("bad.csv", strings.Replace(clean, change[0], change[1], 1))
		sh.Refuses(want, "bad.csv")
	}
	sh.Refuses("would replace the input", "-o", "./bad.csv", "bad.csv")
	sh.Refuses("cannot write absent/prices.csv", "-o", "absent/prices.csv")
	sh.Refuses("must end in .csv", "-o", "prices.xlsx")
	sh.Refuses("-paths 0", "-paths", "0")
	sh.Refuses("too many files", "bad.csv", "bad.csv")
}

func TestPercentagesWithADecimalComma(t *testing.T) {
	const header = "kind,spot,strike,years,rate,vol,dividend\n"
	sh := commandtest.OnCPU(t)
	price := func(text string) string {
		sh.Write("a.csv", text)
		return sh.Run("-paths", "1000", "a.csv")
	}
	want := price(header + "call,42,40,1,0.025,0.2\n")
	for _, text := range []string{
		strings.ReplaceAll(header, ",", ";") + "call;42;40;1;2,5%;20%\n",
		strings.ReplaceAll(header, ",", "\t") + "call\t42\t40\t1\t2,5 %\t20 %\n",
		header + `call,42,40,1,"2,5%",20%`,
	} {
		if got := price(text); got != want {
			t.Errorf("%q gives\n%s\nwant\n%s", text, got, want)
		}
	}
	for _, rate := range []string{"0,5%", "2,5%"} { // the first makes a valid contract, and the second does not
		_, status, _ := commandtest.Pipe(t, header+"call,42,40,1,"+rate+",20%\n", "-paths", "1000", "-")
		commandtest.Expect(t, status, ":2: "+rate+" is taken for two fields")
	}
}
