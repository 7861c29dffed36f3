---
- name: Prepare the files for the hosts
  ansible.builtin.command:
    argv: "{{ [gpusetup_command, 'fleet', 'prepare', '--json'] + gpusetup_request }}"
    expand_argument_vars: false
  vars:
    ansible_become: false
    gpusetup_request: >-
      {{ ['--action', gpusetup_action]
         + (['--profile', gpusetup_profile] if gpusetup_profile else [])
         + (['--for', gpusetup_project] if gpusetup_project else [])
         + (['--from', gpusetup_bundle] if gpusetup_bundle else [])
         + (['--cpu'] if gpusetup_cpu | bool else [])
         + (['--kernel'] if gpusetup_kernel | bool else [])
         + (['--nvcc'] if gpusetup_nvcc | bool else []) }}
  when: gpusetup_payload is not defined
  register: gpusetup_prepared
  delegate_to: localhost
  run_once: true # noqa: run-once[task]
  become: false
  check_mode: false
  changed_when: false

- name: Run gpusetup
  gpusetup_host:
    payload: "{{ gpusetup_payload if gpusetup_payload is defined else gpusetup_prepared.stdout | from_json }}"
    action: "{{ gpusetup_action }}"
    confirmed: "{{ gpusetup_yes }}"
    approved: "{{ gpusetup_plan_approved | default(false) }}"
    profile: "{{ gpusetup_profile }}"
    cpu: "{{ gpusetup_cpu }}"
    kernel: "{{ gpusetup_kernel }}"
    nvcc: "{{ gpusetup_nvcc }}"
    scope: "{{ gpusetup_scope }}"
    prefix: "{{ gpusetup_prefix }}"
    all_users: "{{ gpusetup_all_users }}"
    options: "{{ gpusetup_options }}"
    tmp: "{{ gpusetup_tmp }}"
  environment: "{{ gpusetup_environment }}"
  register: gpusetup_result
