;; The tool `page` gives lines 1-400 of 900 as ordinary text, which the host may shorten.
(component
  (import "cofferdam:plugin/types@0.1.0" (instance $types (export "spool" (type (sub resource)))))
  (alias export $types "spool" (type $spool))
  (core module $module
    (memory (export "memory") 1)
    (data (i32.const 0) "page{\"type\":\"object\"}")
    ;; One spec at 40, whose name and description are both `page`.
    (data (i32.const 32) "\28\00\00\00\01")
    (data (i32.const 40) "\00\00\00\00\04\00\00\00" "\00\00\00\00\04\00\00\00" "\04\00\00\00\11\00\00\00")
    ;; An output at 128: 40000 bytes of text at 4096, then 900, 1-400 and 401-800.
    (data (i32.const 136) "\00\10\00\00\40\9c\00\00")
    (data (i32.const 156) "\01\00\00\00" "\01\00\00\00\84\03\00\00" "\01\00\00\00\90\01\00\00"
      "\01\00\00\00\91\01\00\00\20\03\00\00")
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 1024))
    (func (export "describe") (result i32) (i32.const 32))
    ;; Zeroed memory reads as no claims.
    (func (export "claims") (param i32 i32 i32 i32) (result i32) (i32.const 256))
    (func (export "call") (param i32 i32 i32 i32) (result i32) (local $at i32)
      (memory.fill (i32.const 4096) (i32.const 0x78) (i32.const 40000))
      (loop $line
        (local.set $at (i32.add (local.get $at) (i32.const 100)))
        (i32.store8 offset=4095 (local.get $at) (i32.const 0x0a))
        (br_if $line (i32.lt_u (local.get $at) (i32.const 40000))))
      (i32.const 128)))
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
    (canon lift (core func $guest "claims") (memory $memory) (realloc $realloc)))
  (func $call (param "name" string) (param "args" string) (result (result $output (error string)))
    (canon lift (core func $guest "call") (memory $memory) (realloc $realloc)))
  (instance $tool
    (export "spec" (type $spec)) (export "command" (type $command)) (export "claim" (type $claim))
    (export "line-range" (type $range)) (export "continuation" (type $continuation))
    (export "body" (type $body)) (export "output" (type $output))
    (export "describe" (func $describe)) (export "claims" (func $claims)) (export "call" (func $call)))
  (export "cofferdam:plugin/tool@0.1.0" (instance $tool)))
