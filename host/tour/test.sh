# shellcheck shell=sh source-path=SCRIPTDIR
. ./price.sh
failed=0
items=1
echo "running 400 tests"
while [ $items -le 400 ]; do
  expected=$((items >= 200 ? items * 90 : items * 100))
  if [ "$(total $items)" = $expected ]; then
    echo "test total_of_${items}_items ... ok"
  else
    echo "test total_of_${items}_items ... FAILED"
    echo "error: the total is $(total $items), and should be $expected"
    failed=$((failed + 1))
  fi
  items=$((items + 1))
done
echo "test result: $((400 - failed)) passed; $failed failed"
[ $failed = 0 ]
