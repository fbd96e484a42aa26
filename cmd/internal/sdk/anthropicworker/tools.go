package anthropicworker

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/tools/agenttoolset"

	"bromure/cmd/internal/sdk"
)

type blocks = []anthropic.BetaToolResultBlockParamContentUnion

// input has the fields of all six tools.
type input struct {
	Command    string `json:"command"`
	Restart    bool   `json:"restart"`
	TimeoutMs  int64  `json:"timeout_ms"`
	FilePath   string `json:"file_path"`
	ViewRange  []int  `json:"view_range"`
	Content    string `json:"content"`
	OldString  string `json:"old_string"`
	NewString  string `json:"new_string"`
	ReplaceAll bool   `json:"replace_all"`
	Pattern    string `json:"pattern"`
	Path       string `json:"path"`
}

// A toolbox runs one work item's tool calls, one at a time.
type toolbox struct {
	sandbox  Sandbox
	workdirs []string
	shell    *shell
	close    func()
}

// A tool has the description of one of the SDK's, whose own Execute would run on the host.
type tool struct {
	name, description string
	schema            anthropic.BetaToolInputSchemaParam
	claim             *claim
	run               func(*toolbox, context.Context, input) (blocks, error)
}

func toolsOf(claim *claim, env *agenttoolset.AgentToolContext) (tools []anthropic.BetaTool) {
	add := func(like anthropic.BetaTool, run func(*toolbox, context.Context, input) (blocks, error)) {
		tools = append(tools, tool{like.Name(), like.Description(), like.InputSchema(), claim, run})
	}
	add(agenttoolset.BetaBashTool(env), (*toolbox).bash)
	add(agenttoolset.BetaReadTool(env), (*toolbox).read)
	add(agenttoolset.BetaWriteTool(env), (*toolbox).write)
	add(agenttoolset.BetaEditTool(env), (*toolbox).edit)
	add(agenttoolset.BetaGlobTool(env), (*toolbox).glob)
	add(agenttoolset.BetaGrepTool(env), (*toolbox).grep)
	return tools
}

func (t tool) Name() string                                    { return t.name }
func (t tool) Description() string                             { return t.description }
func (t tool) InputSchema() anthropic.BetaToolInputSchemaParam { return t.schema }

func (t tool) Execute(ctx context.Context, raw json.RawMessage) (blocks, error) {
	box, err := t.claim.toolbox(ctx)
	if err != nil {
		return nil, fmt.Errorf("the sandbox could not start: %w", err)
	}
	var in input
	if err := json.Unmarshal(raw, &in); err != nil {
		return nil, fmt.Errorf("invalid %s input: %w", t.name, err)
	}
	return t.run(box, ctx, in)
}

func (t tool) Close() error {
	t.claim.close()
	return nil
}

// text gives no block for no text, which the API would refuse.
func text(content string) blocks {
	if content == "" {
		return nil
	}
	return blocks{{OfText: &anthropic.BetaTextBlockParam{Text: strings.ToValidUTF8(content, "\uFFFD")}}}
}

// resolve keeps file tools in the working folder, as the SDK's are. That spares
// the model from leaving work where no review sees it; the VM is the boundary.
func (b *toolbox) resolve(name string) (string, error) {
	full := path.Clean(name)
	if !path.IsAbs(name) {
		full = path.Join(b.workdirs[0], name)
	}
	if !sdk.Within(skillStore, full) && !slices.ContainsFunc(b.workdirs, func(dir string) bool { return sdk.Within(dir, full) }) {
		return "", fmt.Errorf("path %q is outside the working directory %s; use bash for it", name, b.workdirs[0])
	}
	return full, nil
}
