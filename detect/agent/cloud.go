package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// DefaultAWSRegion is where the agents look for Bedrock when nothing names a region.
const DefaultAWSRegion = "us-east-1"

const bedrockKey = "AWS_BEARER_TOKEN_BEDROCK"

// bedrockLogins both give the guest a placeholder as its API key. For AWS keys the host then signs.
func bedrockLogins(endpoints []Endpoint, issuer Issuer, setup Setup) []Login {
	issuer.Kind = AWS
	setup.Env = append(setup.Env, bedrockKey+"={key}")
	return []Login{
		{Kind: Key, Title: "Bedrock API key", Variable: bedrockKey, Endpoints: endpoints, Setup: setup},
		{Kind: Key, Title: "AWS credentials", Issuer: &issuer, Endpoints: endpoints, Setup: setup},
	}
}

// bedrockURL returns the address of "bedrock" or "bedrock-runtime".
func bedrockURL(c Choices, service, region string) string {
	if c.isOn("AWS_USE_FIPS_ENDPOINT") {
		service += "-fips"
	}
	return fmt.Sprintf("https://%s.%s.amazonaws.com", service, region)
}

func mantleURL(region string) string { return "https://bedrock-mantle." + region + ".api.aws" }

func vertexURL(location string) string {
	switch location {
	case "global":
		return "https://aiplatform.googleapis.com"
	case "us", "eu":
		return "https://aiplatform." + location + ".rep.googleapis.com"
	}
	return "https://" + location + "-aiplatform.googleapis.com"
}

// checkNames fails for a region, project or resource that would change the address that it goes into.
func checkNames(names ...string) error {
	i := slices.IndexFunc(names, func(name string) bool { return strings.ContainsAny(name, "/\\@?#*%{} ") })
	if i >= 0 {
		return fmt.Errorf("%q is not the name of a region, project or resource; give the name alone", names[i])
	}
	return nil
}

func awsRegion(c Choices, fallback string) string {
	return cmp.Or(c.first("AWS_REGION", "AWS_DEFAULT_REGION"), c.Variable(ProfileRegion), fallback)
}

// ProfileRegion is the name under which [Choices.Variable] gives the region of the user's AWS profile.
const ProfileRegion = "region in ~/.aws/config"
