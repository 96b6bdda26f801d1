# shellcheck shell=sh
# The price of an order in cents. A large order costs a tenth less.
total() {
  if [ "$1" -gt 200 ]; then echo $(($1 * 90)); else echo $(($1 * 100)); fi
}
