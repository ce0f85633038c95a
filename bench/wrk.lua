-- Sends the reviews in a file, one on each line, round and round, each time under a new uid, and checks every answer.
-- Usage: wrk -t1 -s wrk.lua URL -- FILE EXPECTED SERVER_PID
local ffi = require("ffi")
ffi.cdef([[
  typedef struct { long seconds, nanoseconds; } timespec;
  int clock_gettime(int clock, timespec *time);
  int clock_getcpuclockid(int pid, int *clock);
]])

local MONOTONIC = 1
local UID, UID_LENGTH = '"uid":"', 36
-- wrk's own figures include the TLS handshakes, which would make up the p99 of a short run.
local WARM_UP_MICROS, SAMPLE_EVERY = 300000, 50

local thread, expected, measuredFrom, cpuBefore
local heads, tails, sentAt, latencies, sent = {}, {}, {}, {}, 0
local time, serverClock = ffi.new("timespec"), ffi.new("int[1]")

local function microsOn(clock)
  ffi.C.clock_gettime(clock, time)
  return tonumber(time.seconds) * 1e6 + tonumber(time.nanoseconds) / 1e3
end

function setup(only)
  thread = only
end

function init(args)
  expected = args[2]
  assert(ffi.C.clock_getcpuclockid(tonumber(args[3]), serverClock) == 0, "the server is gone")
  for body in io.lines(args[1]) do
    local request = wrk.format("POST", nil, { ["Content-Type"] = "application/json" }, body)
    local _, at = request:find(UID, 1, true)
    table.insert(heads, request:sub(1, at))
    table.insert(tails, request:sub(at + UID_LENGTH + 1))
  end
  measuredFrom = microsOn(MONOTONIC) + WARM_UP_MICROS
end

function request()
  sent = sent + 1
  local uid, i = string.format("00000000-0000-4000-8000-%012d", sent), sent % #heads + 1
  sentAt[uid] = microsOn(MONOTONIC)
  return heads[i] .. uid .. tails[i]
end

-- `done` runs in another Lua state, and can read only this one's globals.
function response(status, _, body)
  local now, _, at = microsOn(MONOTONIC), body:find(UID, 1, true)
  local uid = at and body:sub(at + 1, at + UID_LENGTH) or ""
  local began = sentAt[uid]
  sentAt[uid] = nil
  if status ~= 200 or not began or not body:find(expected, 1, true) then
    wrong = wrong or (status .. " " .. body:sub(1, 500))
  elseif cpuBefore then
    table.insert(latencies, now - began)
    if #latencies % SAMPLE_EVERY == 0 then
      answers, micros, cpuMicros = #latencies, now - measuredFrom, microsOn(serverClock[0]) - cpuBefore
    end
  elseif now > measuredFrom then
    measuredFrom, cpuBefore, allLatencies = now, microsOn(serverClock[0]), latencies
  end
end

function done(summary)
  local wrong, errors = thread:get("wrong"), summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.timeout
  assert(not wrong, "unexpected answer: " .. tostring(wrong))
  assert(failed == 0, failed .. " requests had no answer")
  local sorted = assert(thread:get("answers") and thread:get("allLatencies"), "too few answers")
  table.sort(sorted)
  local figures = '{"answers":%d,"micros":%f,"cpuMicros":%f,"p99Micros":%f}'
  print(figures:format(thread:get("answers"), thread:get("micros"), thread:get("cpuMicros"), sorted[math.ceil(#sorted * 0.99)]))
end
