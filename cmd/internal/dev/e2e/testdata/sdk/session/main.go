// Command session creates a self_hosted session with OpenAI's own SDK, and prints
// its id. It is a module of its own, so that bromure does not depend on that SDK.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/openai/openai-go/v3"
)

func main() {
	client := openai.NewClient()
	session, err := client.Beta.Agents.Sessions.New(context.Background(), openai.BetaAgentSessionNewParams{
		AgentID:     openai.String("agent_123"),
		Environment: openai.EnvironmentParamOfParamSelfHosted("/workspace"),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(session.ID)
}
