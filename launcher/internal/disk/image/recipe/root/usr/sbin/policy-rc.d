#!/bin/sh
# There is no service manager, so installing a package starts no daemon.
exit 101
