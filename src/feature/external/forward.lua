-- Between Envoy's external authorisation and a sign-in proxy. Should this fail, only a 200 still admits.

local function take(headers, name)
  local value = headers:get(name)
  headers:remove(name)
  return value
end

local function escape(text)
  return (text:gsub("[^%w._~-]", function(char) return string.format("%%%02X", char:byte()) end))
end

function envoy_on_request(call)
  local headers = call:headers()
  local host, sign_in = take(headers, "x-chancery-host"), take(headers, "x-chancery-sign-in")
  local way_back = take(headers, "x-chancery-way-back") or headers:get("x-original-url")
  headers:replace(":method", "GET")
  if host then
    headers:replace(":authority", host)
  end
  if sign_in then
    call:streamInfo():dynamicMetadata():set("chancery", "sign_in", sign_in .. escape(way_back))
  end
end

function envoy_on_response(call)
  local headers = call:headers()
  local status, orders = headers:get(":status"), call:streamInfo():dynamicMetadata():get("chancery")
  if status:sub(1, 1) == "2" then
    headers:replace(":status", "200")
  elseif status == "401" and orders then
    headers:replace(":status", "302")
    headers:replace("location", orders.sign_in)
  end
end
