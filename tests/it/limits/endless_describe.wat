;; A tool plugin whose `describe` never returns.
(component
  (import "cofferdam:plugin/types@0.1.0" (instance $types (export "spool" (type (sub resource)))))
  (alias export $types "spool" (type $spool))
  (core module $module
    (memory (export "memory") 1)
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) unreachable)
    (func (export "describe") (result i32) (loop $again (br $again)) unreachable)
    (func (export "unused") (param i32 i32 i32 i32) (result i32) unreachable))
  (core instance $guest (instantiate $module))
  (alias core export $guest "memory" (core memory $memory))
  (alias core export $guest "realloc" (core func $realloc))

  (type $spec (record
    (field "name" string) (field "description" string) (field "schema" string) (field "read-only" bool)))
  (type $command (record
    (field "line" string) (field "read-only" bool) (field "network" bool) (field "unconfined" bool)))
  (type $claim (variant
    (case "read" string) (case "write" string) (case "read-tree" string) (case "write-tree" string)
    (case "net-read" string) (case "net-write" string) (case "state-read") (case "state-write")
    (case "run" $command) (case "exclusive")))
  (type $range (record (field "first" u32) (field "last" u32)))
  (type $continuation (record
    (field "total-lines" (option u32)) (field "returned" $range) (field "next" (option $range))))
  (type $body (variant (case "text" string) (case "spooled" (own $spool))))
  (type $output (record
    (field "body" $body) (field "is-error" bool) (field "exit-code" (option s32))
    (field "continuation" (option $continuation)) (field "verbatim" bool)))

  (func $describe (result (list $spec))
    (canon lift (core func $guest "describe") (memory $memory)))
  (func $claims (param "name" string) (param "args" string) (result (result (list $claim) (error string)))
    (canon lift (core func $guest "unused") (memory $memory) (realloc $realloc)))
  (func $call (param "name" string) (param "args" string) (result (result $output (error string)))
    (canon lift (core func $guest "unused") (memory $memory) (realloc $realloc)))
  (instance $tool
    (export "spec" (type $spec)) (export "command" (type $command)) (export "claim" (type $claim))
    (export "line-range" (type $range)) (export "continuation" (type $continuation))
    (export "body" (type $body)) (export "output" (type $output))
    (export "describe" (func $describe)) (export "claims" (func $claims)) (export "call" (func $call)))
  (export "cofferdam:plugin/tool@0.1.0" (instance $tool)))
