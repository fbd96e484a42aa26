package provision

import (
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Browser says which addresses the guest may open in the host's browser. The
// zero value allows none.
type Browser struct {
	Pages         []string // without their query
	PasteRedirect string   // the redirect_uri that shows a code to paste
}

// A SignInPage is one that may be opened. Either forward CallbackPort
// from the host's loopback to the guest's and open URL, or open PasteURL, which
// ends in a code for the user to paste at the agent's prompt.
type SignInPage struct {
	URL          string
	CallbackPort uint16 // zero if URL calls nothing back
	PasteURL     string
}

var errNotSignIn = errors.New("only the agent's sign-in page opens in the host's browser")

// Check validates an address from the guest.
func (b Browser) Check(address string) (SignInPage, error) {
	const longest = 4096
	page, rawQuery, _ := strings.Cut(address, "?")
	if len(address) > longest || !slices.Contains(b.Pages, page) {
		return SignInPage{}, errNotSignIn
	}
	query, err := url.ParseQuery(rawQuery)
	if err != nil || len(query["redirect_uri"]) != 1 {
		return SignInPage{}, errNotSignIn
	}
	// Encoding the query afresh leaves nothing that a shell or a terminal would act on.
	signIn := SignInPage{URL: page + "?" + query.Encode()}
	if redirect := query.Get("redirect_uri"); redirect != b.PasteRedirect {
		if signIn.CallbackPort = callbackPort(redirect); signIn.CallbackPort == 0 {
			return SignInPage{}, errNotSignIn
		}
	}
	query.Set("redirect_uri", b.PasteRedirect)
	signIn.PasteURL = page + "?" + query.Encode()
	return signIn, nil
}

// callbackPort returns the port of a loopback callback, or zero. Only ports that
// systems hand out at random will do, so the guest cannot take a service's place.
func callbackPort(redirect string) uint16 {
	rest, ok := strings.CutPrefix(redirect, "http://localhost:")
	if !ok {
		return 0
	}
	digits, ok := strings.CutSuffix(rest, "/callback")
	port, err := strconv.ParseUint(digits, 10, 16)
	if !ok || err != nil || port < 32768 {
		return 0
	}
	return uint16(port)
}
