# Installing and packaging. The Makefile includes this.

PREFIX ?= /usr/local
BINARY ?= $(BUILD)/tideline
INSTALLED := $(BINARY) $(BUILD)/copyright

.PHONY: install uninstall deb deploy-check deps-deploy

# The licences of what is linked into the binary go wherever it goes.
$(BUILD)/copyright: deploy/debian/copyright | deps-build
	@mkdir -p $(@D)
	@{ cat $<; printf '\nxxHash is compiled into the program.\n\n'; \
		sed '\|\*/|q' "$$(pkg-config --variable=includedir libxxhash)/xxhash.h"; \
		$(if $(system_rdkafka),,printf '\nlibrdkafka is linked into the program.\n\n'; \
			cat $(CACHE)/librdkafka/share/LICENSES.txt;) } >$@

$(BUILD)/tideline: | $(BUILD)/copyright

install uninstall: export PREFIX := $(PREFIX)
install uninstall: export DESTDIR := $(DESTDIR)

# Under sudo the cache is another, so what the user has built is installed as it is.
install: $(if $(SUDO_USER),$(filter-out $(wildcard $(INSTALLED)),$(INSTALLED)),$(INSTALLED))
	@deploy/install-files install $(INSTALLED)

uninstall:
	@deploy/install-files uninstall

deb: $(INSTALLED)
	@deploy/debian/build-package $(INSTALLED) $(BUILD)

deps-deploy: deps-test
	@deploy/install-deps deploy

deploy-check: deb | deps-deploy
	PATH="$(CACHE)/deploy-tools/bin:$$PATH" TIDELINE_BINARY=$(abspath $(BINARY)) \
		$(PYTHON) -m pytest -c tests/pytest.ini tests/integration/test_install.py tests/deploy $(PYTEST_FLAGS)
