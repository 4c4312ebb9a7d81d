-- Sends the requests in a file, which are separated by zero bytes, round and round.
local requests, next_one = {}, 0

function init(args)
  for request in io.open(args[1], "rb"):read("*a"):gmatch("[^%z]+") do
    requests[#requests + 1] = request
  end
  next_one = tonumber(args[2])
end

function request()
  next_one = next_one % #requests + 1
  return requests[next_one]
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"answered":%d,"failed":%d,"seconds":%f,"p99_ms":%f}', summary.requests,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout,
    summary.duration / 1e6, latency:percentile(99) / 1e3))
end
