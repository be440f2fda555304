# Each example, within norm.groups groups of features
name: group
groups: 4
