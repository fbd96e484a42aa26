package issuer

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"bromure/detect/agent"
	"bromure/detect/host"
)

// Role is the argument with which bromure starts itself to ask a cloud's SDK.
const Role = "issue-credential"

// Main reads the cloud from standard input, and prints a [Credential] as JSON.
func Main() error {
	kind, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	network, err := host.ReadNetwork(os.Getenv)
	if err != nil {
		return err
	}
	var credential Credential
	switch ctx := context.Background(); agent.IssuerKind(kind) {
	case agent.AWS:
		credential, err = fromAWS(ctx)
	case agent.Google:
		credential, err = fromGoogle(ctx, network.Client())
	case agent.Azure:
		credential, err = fromAzure(ctx, network.Client())
	default:
		err = fmt.Errorf("no cloud is called %q", kind)
	}
	if err != nil {
		const longest = 300
		return fmt.Errorf("%.*s", longest, strings.Join(strings.Fields(err.Error()), " "))
	}
	return json.NewEncoder(os.Stdout).Encode(credential)
}

func fromAWS(ctx context.Context) (Credential, error) {
	settings, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithDefaultRegion(agent.DefaultAWSRegion))
	if err != nil {
		return Credential{}, err
	}
	keys, err := settings.Credentials.Retrieve(ctx)
	return Credential{
		AccessKeyID: keys.AccessKeyID, SecretAccessKey: keys.SecretAccessKey, SessionToken: keys.SessionToken,
		Expiration: keys.Expires,
	}, err
}

func fromGoogle(ctx context.Context, client *http.Client) (Credential, error) {
	ctx = context.WithValue(ctx, oauth2.HTTPClient, client)
	found, err := google.FindDefaultCredentials(ctx, "https://www.googleapis.com/auth/cloud-platform")
	if err != nil {
		return Credential{}, err
	}
	token, err := found.TokenSource.Token()
	if err != nil {
		return Credential{}, err
	}
	credential := Credential{Token: token.AccessToken, Expiration: token.Expiry}
	var file struct {
		QuotaProject string `json:"quota_project_id"`
	}
	if json.Unmarshal(found.JSON, &file) == nil && file.QuotaProject != "" {
		credential.Headers = map[string]string{"X-Goog-User-Project": file.QuotaProject}
	}
	return credential, nil
}

func fromAzure(ctx context.Context, client *http.Client) (Credential, error) {
	chain, err := azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{
		ClientOptions: azcore.ClientOptions{Transport: client},
	})
	if err != nil {
		return Credential{}, err
	}
	token, err := chain.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{"https://cognitiveservices.azure.com/.default"}})
	return Credential{Token: token.Token, Expiration: token.ExpiresOn}, err
}

// AWSRegion returns the region of a profile in the shared config file, or "".
// A file that cannot be read names none.
func AWSRegion(ctx context.Context, file, profile string) string {
	shared, _ := awsconfig.LoadSharedConfigProfile(ctx, profile, func(o *awsconfig.LoadSharedConfigOptions) {
		o.ConfigFiles, o.CredentialsFiles = []string{file}, []string{}
	})
	return shared.Region
}
