package cli

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"bromure/launcher/netlog"
)

func (a *app) logCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "log [SANDBOX]",
		Short: "Show a sandbox's hosts, credential uses, tokens and cost",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			sandbox, err := a.sandbox(command.Context(), args, choice{})
			if err != nil {
				return err
			}
			log, err := sandbox.Log()
			switch {
			case err != nil:
				return err
			case asJSON:
				return a.printEntries(log)
			case len(log.Entries()) == 0:
				a.say("sandbox %s has not used the network", sandbox.Label())
				return nil
			}
			return a.printLog(log)
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line")
	return command
}

func (a *app) printEntries(log netlog.Summary) error {
	for _, entry := range log.Entries() {
		if err := printJSON(a.Out, entry); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) printLog(log netlog.Summary) error {
	var tables []table
	section := func(rows int, headings ...string) table {
		t := a.newTable(headings...)
		if rows > 0 {
			tables = append(tables, t)
		}
		return t
	}
	hosts := section(len(log.Hosts), "HOST", "VERDICT", "COUNT", "SENT", "RECEIVED", "NOTE")
	for _, h := range log.Hosts {
		note := h.Reason
		if h.Rule != "" {
			note += "; bromure allow " + h.Rule
		}
		hosts.row(net.JoinHostPort(h.Name, strconv.Itoa(int(h.Port))), string(h.Verdict), humanize.Comma(h.Count),
			humanize.IBytes(uint64(h.Sent)), humanize.IBytes(uint64(h.Received)), note)
	}
	secrets := section(len(log.Secrets), "SECRET", "HOST", "USES", "MASKED")
	for _, s := range log.Secrets {
		secrets.row(s.Name, s.Host, humanize.Comma(s.Uses), humanize.Comma(s.Masked))
	}
	capabilities := section(len(log.Capabilities), "CAPABILITY", "HASH")
	for _, c := range log.Capabilities {
		capabilities.row(c.Path, c.Hash)
	}
	models := section(len(log.Models), "MODEL", "CALLS", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "ESTIMATED COST")
	for _, m := range log.Models {
		cost := ""
		if m.Cost != nil {
			cost = fmt.Sprintf("$%.4f (prices: %s)", *m.Cost, m.PricedOn)
		}
		calls := humanize.Comma(m.Calls)
		if m.Estimated > 0 {
			calls += fmt.Sprintf(" (%d estimated)", m.Estimated)
		}
		models.row(m.Name, calls, humanize.Comma(m.Input), humanize.Comma(m.Output), humanize.Comma(m.CacheRead), humanize.Comma(m.CacheWrite), cost)
	}
	var err error
	for i, t := range tables {
		if i > 0 {
			fmt.Fprintln(a.Out)
		}
		err = errors.Join(err, t.Flush())
	}
	return err
}

// deniedRules lists, once each, the rules that would lift the log's denials.
func deniedRules(log netlog.Summary) []string {
	var rules []string
	for _, host := range log.Hosts {
		if host.Verdict == netlog.Denied && host.Rule != "" && !slices.Contains(rules, host.Rule) {
			rules = append(rules, host.Rule)
		}
	}
	return rules
}
