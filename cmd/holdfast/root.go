package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/base/logging"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
)

const defaultDir = "holdfast-data"

// app holds the flags that every command takes.
type app struct {
	dir                 string
	overlays            []string
	logFormat, logLevel string
	log                 *slog.Logger
}

func newRoot() *cobra.Command {
	a := &app{}
	root := &cobra.Command{
		Use:   "holdfast",
		Short: "MQTT brokers and workers that store each acknowledged message exactly once",
		Long: `Holdfast stores each acknowledged MQTT message exactly once, or records why not.
Start with "holdfast up".

Nearly every flag can also be a variable: --log-level is HOLDFAST_LOG_LEVEL. The flag wins.`,
		Version:           currentVersion(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: a.prepare,
	}
	root.SetVersionTemplate(versionLine() + "\n")
	flags := root.PersistentFlags()
	flags.StringVar(&a.dir, "dir", defaultDir, "the installation's `folder`, which holds holdfast.yaml")
	flags.StringArrayVar(&a.overlays, "config", nil, "a `file` to merge over holdfast.yaml; may be repeated")
	flags.StringVar(&a.logFormat, "log-format", "text", "text or json")
	flags.StringVar(&a.logLevel, "log-level", "info", "debug, info, warn or error")

	addGroup(root, "Run:", upCommand(a), brokerCommand(a), ingestCommand(a), dedupeCommand(a), heartbeatCommand(a), dispatchCommand(a), consoleCommand(a))
	addGroup(root, "Set up:", initCommand(a), certsCommand(a), credentialsCommand(a), configCommand(a))
	addGroup(root, "Messages:", pubCommand(a), messagesCommand(a), processCommand(a), failedCommand(a), dropsCommand(a), traceCommand(a), auditCommand(a),
		sizesCommand(a), conformanceCommand(a))
	addGroup(root, "Devices:", devicesCommand(a), sendCommand(a), commandsCommand(a))
	addGroup(root, "Operate:", statusCommand(a), healthCommand(a), channelsCommand(a), sessionsCommand(a), seekCommand(a), tenantsCommand(a),
		processorsCommand(a), reloadCommand(a))
	addGroup(root, "Recover:", backupCommand(a), restoreCommand(a), salvageCommand(a))
	addGroup(root, "Maintain:", verifyCommand(a), purgeCommand(a), drainCommand(a), benchCommand(a))
	root.AddCommand(versionCommand())
	root.InitDefaultCompletionCmd()
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

func (a *app) prepare(cmd *cobra.Command, _ []string) (err error) {
	if err := applyEnvironment(cmd.Flags()); err != nil {
		return err
	}
	if a.dir == "" {
		return errors.New("--dir is empty; name a folder, or leave it out for " + defaultDir)
	}
	a.log, err = logging.New(cmd.ErrOrStderr(), a.logFormat, a.logLevel)
	return err
}

func execute(ctx context.Context) int {
	root := newRoot()
	var began bool
	onRun(root, func() { began = true })
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
	case !began:
		err = usage.Errorf("%s\nsee \"%s --help\"", strings.TrimSpace(err.Error()), cmd.CommandPath())
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		err = errors.New("interrupted")
	}
	if err != nil {
		reportError(cmd, err)
	}
	return exitStatus(err)
}

// reportError keeps a JSON log parseable to its last line.
func reportError(cmd *cobra.Command, err error) {
	if format, _ := cmd.Flags().GetString("log-format"); strings.EqualFold(format, "json") {
		if log, logErr := logging.New(os.Stderr, format, "error"); logErr == nil {
			log.Error("failed", "command", cmd.CommandPath(), "error", hidePasswords(err.Error()))
			return
		}
	}
	tell(os.Stderr, "holdfast: %v", err)
	// A cure that an error quotes would otherwise act on another folder.
	dir, _ := cmd.Flags().GetString("dir")
	if strings.Contains(err.Error(), `run "holdfast `) && dir != cmp.Or(strings.TrimSpace(os.Getenv("HOLDFAST_DIR")), defaultDir) {
		tell(os.Stderr, "give that command the same --dir as this one")
	}
}

// onRun calls begin once a command line has passed cobra's checks, since cobra's errors have no
// type. It also makes a group without its subcommand a wrong call, where cobra would succeed.
func onRun(cmd *cobra.Command, begin func()) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			begin()
			return run(cmd, args)
		}
	} else {
		cmd.RunE = needSubcommand
	}
	for _, sub := range cmd.Commands() {
		onRun(sub, begin)
	}
}

func needSubcommand(cmd *cobra.Command, _ []string) error {
	if !cmd.HasParent() {
		return errors.New(`give a command; "holdfast up" starts everything`)
	}
	var names []string
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	return errors.New("give one of the commands " + strings.Join(names, ", "))
}
