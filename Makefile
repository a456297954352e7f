# SPDX-License-Identifier: GPL-2.0
# The entry points. "make help" lists them; the work is done in scripts/.

# What the user types reaches the scripts as text, unexpanded.
export RUN_COMMAND := $(value CMD)
export TEST_PATTERN := $(value T)
override LINUX_TARBALL := $(value LINUX_TARBALL)
override LTS_TARBALL := $(value LTS_TARBALL)
override QEMU_TARBALL := $(value QEMU_TARBALL)
export LINUX_TARBALL LTS_TARBALL QEMU_TARBALL
export USER_TREE := $(value LINUX)
export SERIES_TOPIC := $(value TOPIC)
export USER_CONFIG := $(value CONFIG)
export USER_MODULES := $(value LSMOD)
export SOAK_MINUTES := $(value MINUTES)
export SOAK_SEED := $(value SEED)
unexport CMD T TOPIC LINUX CONFIG LSMOD MINUTES DEBUG STOCK LTS

on = $(if $(filter-out 0 no,$(1)),$(2))
debug := $(call on,$(DEBUG),--debug)
lts := $(call on,$(LTS),--lts)

.PHONY: help all run test test-stock test-slow soak coverage bench lint check-builds
.PHONY: check-series tree export status topics series apply deb dist clean
.NOTPARALLEL:

help: ## this list
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 14

all: ## build QEMU, the patched kernel and perf
	@scripts/build $(debug) qemu kernel perf

run: ## profile a program; CMD='...' for your own, STOCK=1 to see stock beside it
	@scripts/run $(call on,$(STOCK),--compare) $(debug) "$$RUN_COMMAND"

test: ## run the tests; T=name for some, DEBUG=1 for the debug kernel, LTS=1 for 6.12
	@scripts/test $(debug) $(lts) -- "$$TEST_PATTERN"

test-stock: ## run them on the unpatched kernel and perf
	@scripts/test --stock $(debug) $(lts) -- "$$TEST_PATTERN"

test-slow: ## run the slow tests: more machines, packages, 6.12; T=name for some, STOCK=1 for stock
	@scripts/test --slow $(call on,$(STOCK),--stock) $(debug) -- "$$TEST_PATTERN"

soak: ## a random mix on the debug kernel; MINUTES=30, SEED=number
	@scripts/soak "$$SOAK_MINUTES" "$$SOAK_SEED"

coverage: ## line coverage of our files; T=kernel, perf or qemu for one part
	@scripts/coverage "$$TEST_PATTERN"

bench: ## measure stock beside patched; T=name for some
	@scripts/bench "$$TEST_PATTERN"

lint: ## checkpatch, W=1, sparse, shellcheck, and that each topic applies alone
	@scripts/lint

check-builds: ## compile the changed files in other configurations; T=name for some
	@scripts/check-builds "$$TEST_PATTERN"

check-series: ## build each patch and topic, and the docs; T=check or TOPIC=name for a part
	@scripts/check-series "$$TEST_PATTERN" "$$SERIES_TOPIC"

tree: ## make git work trees in build/linux and build/qemu; LTS=1 for build/lts/linux too
	@scripts/fetch packages && scripts/tree sync linux && scripts/tree sync qemu
	$(call on,$(LTS),@scripts/tree sync lts)

export: ## write their commits back to the repository
	@scripts/tree export linux && scripts/tree export lts && scripts/tree export qemu

status: ## fail if they hold anything that is not exported
	@s=0; for tree in linux lts qemu; do scripts/tree status $$tree || s=1; done; exit $$s

topics: ## list the topics of the Linux series
	@scripts/tree topics linux

series: ## write mails to build/series/; TOPIC=name for one, LINUX=dir for a base-commit
	@scripts/fetch packages
	@if [ "$$USER_TREE" ]; then scripts/apply --mail "$$USER_TREE" "$$SERIES_TOPIC"; \
	else scripts/tree mail linux "$$SERIES_TOPIC"; fi
	@[ "$$SERIES_TOPIC" ] || scripts/tree mail qemu

apply: ## commit the series to your own 7.3.y tree, or the fixes to 6.12.y: LINUX=dir; TOPIC=name for one
	@scripts/apply "$$USER_TREE" "$$SERIES_TOPIC"

deb: ## kernel, perf and test packages in build/deb/; CONFIG=file, LSMOD=file
	@scripts/deb --config "$$USER_CONFIG" --lsmod "$$USER_MODULES" $(lts)

dist: ## a source archive in build/dist/
	@scripts/dist

clean: ## remove what was built; the work trees stay
	rm -rf $(addprefix build/,bin obj log series results deb dist check/obj stock/bin stock/obj \
		debian lts/bin lts/obj lts/stock/bin lts/stock/obj)
