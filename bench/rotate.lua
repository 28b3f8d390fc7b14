-- Arguments: a JSON body, or "" for GET; then the paths to cycle through.
local requests, position = {}, 0

function init(arguments)
  local body = arguments[1] ~= "" and arguments[1] or nil
  for index = 2, #arguments do
    requests[index - 1] = wrk.format(body and "POST" or "GET", arguments[index], nil, body)
  end
end

function request()
  position = position % #requests + 1
  return requests[position]
end
