---
gpusetup_action: install # or uninstall, purge, undo, doctor
gpusetup_yes: false # confirms removals, as --yes does

# What to install. Files are the controller's, and are the same for the whole play.
gpusetup_profile: "" # a name, which may differ from host to host, or a TOML file
gpusetup_project: ""
gpusetup_bundle: ""
gpusetup_cpu: false
gpusetup_kernel: false
gpusetup_nvcc: false

# Where to install it.
gpusetup_scope: "" # user or system; each host chooses if this is empty
gpusetup_prefix: ""
gpusetup_all_users: false
gpusetup_options: [] # more of the action's options, such as --keep-old

gpusetup_environment: {} # for gpusetup on a host, such as https_proxy or XDG_CACHE_HOME
gpusetup_tmp: "" # a host's folder for temporary files, the bundle among them
gpusetup_command: gpusetup # on the controller
