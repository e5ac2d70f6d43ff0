.PHONY: image manifests lint-packaging check-advisories e2e

IMAGE ?= localhost/configurator:dev
ENGINE ?= docker

image:
	$(ENGINE) build --build-arg REVISION=$$(git rev-parse HEAD) -t $(IMAGE) .

# Rewrites the files under deploy/ and examples/ that are made from the CRDs, the chart and config/.
generate: manifests
manifests:
	scripts/manifests

lint-packaging:
	scripts/lint-packaging
	scripts/with-cluster tests/chart-upgrades

# Downloads the RustSec database, so its answer can change without a commit. The GitHub workflow runs it.
check-advisories:
	$$(scripts/tools)/cargo-deny --locked --workspace check advisories

# `make e2e T="nginx redis"` runs those of tests/e2e/scenarios. tests/e2e/run says how to use a cluster of your own.
e2e:
	tests/e2e/run $(T)
