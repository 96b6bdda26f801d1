module local/plugin

go 1.25
